// Sends the calls that are made together in one request, and settles each as its line of the answer comes.
import { byteLength, encode } from "../values/codec.ts";
import { StepwellError } from "../values/errors.ts";
import { onAbort } from "./abort.ts";
import { type Connection, errorOf } from "./connection.ts";
import { type Answer, fromWire, MAX_BATCH_CALLS, MAX_BODY_BYTES, type Problem, toWire } from "./wire.ts";

/** Under the 1 MiB that nginx allows by default. A larger call goes alone. */
const MAX_BATCH_LENGTH = 256 * 1024;
const ENVELOPE_BYTES = 100;

interface Pending {
  text: string;
  signal?: AbortSignal;
  resolve(result: never): void;
  reject(error: unknown): void;
}

export class Calls {
  private readonly connection: Connection;
  private queue: Pending[] = [];
  private sentAt = 0;

  constructor(connection: Connection) {
    this.connection = connection;
  }

  /** `args` and the result are in camelCase. An abort gives up on the answer, and undoes nothing. */
  call<Result>(operation: string, args: object, signal?: AbortSignal): Promise<Result> {
    return new Promise((resolve, reject) => {
      signal?.throwIfAborted();
      const text = JSON.stringify({ operation, args: toWire(args, encode) });
      if (text.length * 3 > MAX_BODY_BYTES && byteLength(text) > MAX_BODY_BYTES - ENVELOPE_BYTES) {
        const message = `The call ${operation} is over the limit of ${MAX_BODY_BYTES} bytes. Send less at once.`;
        throw new StepwellError("body_too_large", message);
      }
      if (this.queue.push({ text, signal, resolve, reject }) > 1) return;
      // A lone call goes at once. Calls that follow closely gather for a moment, since a request costs more than many calls.
      if (performance.now() - this.sentAt > 1) queueMicrotask(this.flush);
      else setTimeout(this.flush, 0);
    });
  }

  private readonly flush = (): void => {
    const { queue } = this;
    this.queue = [];
    let batch: Pending[] = [];
    let length = 0;
    for (const pending of queue) {
      if (
        batch.length === MAX_BATCH_CALLS ||
        (length > 0 && length + pending.text.length > MAX_BATCH_LENGTH)
      ) {
        void this.send(batch);
        [batch, length] = [[], 0];
      }
      batch.push(pending);
      length += pending.text.length;
    }
    void this.send(batch);
    this.sentAt = performance.now();
  };

  private async send(batch: Pending[]): Promise<void> {
    const open = new Set(batch);
    const signals = new Set(batch.flatMap(({ signal }) => signal ?? []));
    // The request is dropped once nobody waits for any of its answers.
    const request = signals.size > 0 ? new AbortController() : undefined;
    const dropAborted = () => {
      for (const pending of open) {
        if (pending.signal?.aborted && open.delete(pending)) pending.reject(pending.signal.reason);
      }
      if (open.size === 0) request?.abort();
    };
    const stops = [...signals].map((signal) => onAbort(signal, dropAborted));
    dropAborted();
    let failure: unknown;
    try {
      const body = `{"calls":[${batch.map(({ text }) => text).join(",")}]}`;
      let partial = "";
      const pieces = this.connection.read("/batch", "application/x-ndjson", {
        body,
        signal: request?.signal,
      });
      for await (const piece of pieces) {
        const lines = piece.split("\n");
        lines[0] = partial + lines[0];
        partial = lines.pop() as string;
        for (const line of lines) if (line) settle(batch, open, JSON.parse(line));
        if (open.size === 0 && [...signals].some(({ aborted }) => aborted)) break;
      }
    } catch (error) {
      failure = error;
    }
    for (const stop of stops) stop();
    for (const pending of open)
      pending.reject(failure ?? this.connection.unreachable("its answer was cut off"));
  }
}

function settle(batch: Pending[], open: Set<Pending>, { index, status, body }: Answer): void {
  const pending = batch[index] as Pending;
  if (status < 400) pending.resolve(fromWire(body) as never);
  else pending.reject(errorOf(body as Problem));
  open.delete(pending);
}
