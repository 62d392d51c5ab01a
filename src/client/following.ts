// Waits and streams that carry on across a lost connection or a restart of the server.
import { createParser, type EventSourceMessage } from "eventsource-parser";
import { checkName } from "../values/check.ts";
import { type Run, RunFailedError, type Status } from "../values/run.ts";
import { onAbort, pause } from "./abort.ts";
import type { Calls } from "./calls.ts";
import { type Connection, errorOf } from "./connection.ts";
import { fromWire } from "./wire.ts";

/**
 * A wait is a series of polls, each ending on the next multiple of its period. So waits that began apart
 * come to end together, and then share a request. The first lasts a whole period more, so a brief run needs no second.
 */
const POLL_PERIODS_MS = [1000, 5000, 30_000] as const;
const REGROUP_MS = 20;

/** A stream is taken for dead after this many keep-alives fail to come. */
const MISSED_KEEP_ALIVES = 3;
const FIRST_WORD_MS = 60_000;

export interface Following {
  signal?: AbortSignal;
}

export class Waits {
  private readonly connection: Connection;
  private readonly calls: Calls;
  private regrouping?: Promise<void>;

  constructor(connection: Connection, calls: Calls) {
    this.connection = connection;
    this.calls = calls;
  }

  async wait<Output>(run: string, { signal }: Following = {}): Promise<Output> {
    for (let polls = 0, failures = 0; ; ) {
      const periodMs = POLL_PERIODS_MS[Math.min(polls, POLL_PERIODS_MS.length - 1)] as number;
      const args = { run, waitMs: periodMs - (Date.now() % periodMs) + (polls === 0 ? periodMs : 0) };
      try {
        const result = await this.calls.call<{ status: Status; output: Output; run?: Run }>(
          "get_run_result",
          args,
          signal,
        );
        if (result.run) throw new RunFailedError(result.run);
        if (result.status === "succeeded") return result.output;
        polls++;
        failures = 0;
      } catch (error) {
        await this.connection.outlast(error, failures++, signal);
      }
      this.regrouping ??= pause(REGROUP_MS).then(() => {
        this.regrouping = undefined;
      });
      await this.regrouping;
    }
  }
}

/** One connection's messages. It is cut when it goes silent, as one does whose peer has vanished. */
async function* messages(connection: Connection, path: string, signal?: AbortSignal) {
  const cut = new AbortController();
  const parsed: EventSourceMessage[] = [];
  let silenceMs = FIRST_WORD_MS;
  const parser = createParser({
    onEvent: (message) => parsed.push(message),
    onComment(comment) {
      const everyMs = /every (\d+) ms/.exec(comment)?.[1];
      if (everyMs) silenceMs = MISSED_KEEP_ALIVES * Number(everyMs);
    },
  });
  const watchSilence = () => setTimeout(() => cut.abort(connection.unreachable("it went silent")), silenceMs);
  signal?.throwIfAborted();
  const stopListening = onAbort(signal, () => cut.abort(signal?.reason));
  let timer = watchSilence();
  try {
    for await (const piece of connection.read(path, "text/event-stream", { signal: cut.signal })) {
      clearTimeout(timer);
      parser.feed(piece);
      yield parsed.splice(0);
      timer = watchSilence();
    }
  } finally {
    clearTimeout(timer);
    stopListening();
  }
}

export async function* follow<Entry>(
  connection: Connection,
  run: string,
  route: "events" | "stream",
  { after, signal }: Following & { after?: string | number } = {},
): AsyncGenerator<Entry> {
  const path = `/runs/${encodeURIComponent(checkName(run, "The run's id or key"))}/${route}`;
  for (let failures = 0; ; ) {
    try {
      for await (const batch of messages(
        connection,
        `${path}?after=${encodeURIComponent(after ?? "")}`,
        signal,
      )) {
        failures = 0;
        for (const { event, id, data } of batch) {
          signal?.throwIfAborted();
          if (event === "end") return;
          if (event === "error") throw errorOf(JSON.parse(data));
          after = id;
          yield fromWire(JSON.parse(data)) as Entry;
        }
      }
      throw connection.unreachable("its stream was cut off");
    } catch (error) {
      await connection.outlast(error, failures++, signal);
    }
  }
}
