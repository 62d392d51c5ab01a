// Messages on a pair of streams, one a line. The SDK's transport ignores a line that it cannot read, which leaves
// its sender waiting, and stops for good at one over 10 MiB, which a deploy can be.
import type { Readable } from "node:stream";
import type { Transport } from "@modelcontextprotocol/sdk/shared/transport.js";
import { ErrorCode, JSONRPCMessageSchema } from "@modelcontextprotocol/sdk/types.js";
import { MAX_BODY_BYTES } from "../client/wire.ts";
import { readMessage, refusal } from "./messages.ts";

const NEWLINE = 10;

export class LineTransport implements Transport {
  onmessage?: Transport["onmessage"];
  onclose?: () => void;
  private readonly input: Readable;
  private readonly write: (text: string, done: () => void) => unknown;
  private pieces: Buffer[] = [];
  private bytes = 0;

  constructor(input: Readable, write: LineTransport["write"]) {
    this.input = input;
    this.write = write;
  }

  async start(): Promise<void> {
    this.input.on("data", (chunk: Buffer) => {
      for (let from = 0; from < chunk.length; ) {
        const to = chunk.indexOf(NEWLINE, from) + 1 || chunk.length;
        this.bytes += to - from;
        if (this.bytes <= MAX_BODY_BYTES) this.pieces.push(chunk.subarray(from, to));
        if (chunk[to - 1] === NEWLINE) this.endLine();
        from = to;
      }
    });
  }

  send(message: object): Promise<void> {
    return new Promise((resolve) => this.write(`${JSON.stringify(message)}\n`, () => resolve()));
  }

  async close(): Promise<void> {
    this.input.destroy();
    this.onclose?.();
  }

  private endLine(): void {
    const [line, bytes] = [Buffer.concat(this.pieces), this.bytes];
    [this.pieces, this.bytes] = [[], 0];
    const refused =
      bytes > MAX_BODY_BYTES
        ? refusal(ErrorCode.InvalidRequest, `The message is over the limit of ${MAX_BODY_BYTES} bytes.`)
        : this.take(line);
    if (refused) void this.send(refused);
  }

  /** Gives the answer to a line that is no message. */
  private take(line: Buffer): object | undefined {
    if (line.length <= 2 && line.toString().trim() === "") return undefined;
    const read = readMessage(line);
    if ("refused" in read) return read.refused;
    // Clients of the revision 2025-03-26 may send a batch.
    for (const message of [read.message].flat()) {
      const { data } = JSONRPCMessageSchema.safeParse(message);
      if (!data)
        return refusal(ErrorCode.InvalidRequest, "This is no JSON-RPC 2.0 message.", Object(message).id);
      this.onmessage?.(data);
    }
    return undefined;
  }
}
