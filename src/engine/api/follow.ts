// Following a run as it moves, wherever it is being driven.
import { runNotFound } from "../../kernel/decide.ts";
import { SPACES } from "../../kernel/records.ts";
import type { RunState } from "../../kernel/state.ts";
import type { StreamRecord } from "../../kernel/streams.ts";
import { checkKeys, invalid } from "../../values/check.ts";
import { decode } from "../../values/codec.ts";
import { quote } from "../../values/errors.ts";
import { type RunEvent, RunFailedError } from "../../values/run.ts";
import type { Core } from "../core.ts";
import type { Cutoff } from "../cutoff.ts";
import type { Resident } from "../resident.ts";
import { runIdOf } from "./lookup.ts";
import { checkAfter } from "./read.ts";
import type { StreamEntry } from "./types.ts";
import { toRun, toRunEvent } from "./views.ts";

interface Following {
  signal?: AbortSignal;
}

/** Calls `changed` now and whenever more is on disk, or `failed`, until the function that it gives is called. */
function follow(
  core: Core,
  project: string,
  runId: string,
  signal: Cutoff | undefined,
  changed: (resident: Resident) => void,
  failed: (error: unknown) => void,
): () => void {
  signal?.throwIfAborted();
  const resident = core.residents.visit(runId);
  const watcher = (error?: Error) => {
    const { state, loading } = resident;
    if (error) failed(error);
    else if (loading) return;
    else if (state.seq === 0 ? !resident.busy : state.start.project !== project) failed(runNotFound(runId));
    else changed(resident);
  };
  const abort = () => failed(signal?.reason);
  signal?.addEventListener("abort", abort);
  resident.watchers ??= new Set();
  resident.watchers.add(watcher);
  resident.freshen();
  core.residents.review(resident);
  // A run with a commit on its way is about to be announced anyway.
  if (!resident.busy) queueMicrotask(watcher);
  return () => {
    signal?.removeEventListener("abort", abort);
    resident.watchers?.delete(watcher);
    core.residents.review(resident);
  };
}

/** Resolves with what `read` makes of the run's state, once its end is on disk. */
export async function whenEnded<Result>(
  core: Core,
  project: string,
  id: string,
  signal: Cutoff | undefined,
  read: (state: RunState) => Result,
): Promise<Result> {
  const found = runIdOf(core, project, id);
  const runId = typeof found === "string" ? found : await found;
  return await new Promise((resolve, reject) => {
    const fail = (error: unknown) => {
      stop();
      reject(error);
    };
    const check = ({ settledState: state }: Resident) => {
      if (!state?.end) return;
      try {
        resolve(read(state));
        stop();
      } catch (error) {
        fail(error);
      }
    };
    const stop = follow(core, project, runId, signal, check, fail);
  });
}

function outputOf(state: RunState): unknown {
  if (state.end?.status === "succeeded") return decode(state.end.output);
  throw new RunFailedError(toRun(state));
}

export async function waitForRun(
  core: Core,
  project: string,
  id: string,
  options?: Following,
): Promise<unknown> {
  if (options !== undefined) checkKeys(options, "The wait's options", ["signal"]);
  return await whenEnded(core, project, id, options?.signal, outputOf);
}

/** Yields how far the journal is on disk, now and whenever the run or `space` may have changed, until the run ends. */
async function* progress(
  core: Core,
  project: string,
  runId: string,
  signal?: AbortSignal,
  space?: string,
): AsyncGenerator<number> {
  let latest: { seq: number; ended: boolean } | undefined;
  let failure: { error: unknown } | undefined;
  let news = false;
  let wake: (() => void) | undefined;
  const tell = () => {
    news = true;
    wake?.();
  };
  const changed = ({ committedSeq, settledState }: Resident) => {
    latest = { seq: committedSeq, ended: settledState?.end !== undefined };
    tell();
  };
  const stop = follow(core, project, runId, signal, changed, (error) => {
    failure = { error };
    tell();
  });
  const stopListening = space && core.chores.listen(space, tell);
  try {
    for (;;) {
      if (!news) {
        await new Promise<void>((resolve) => {
          wake = resolve;
        });
      }
      news = false;
      if (failure) throw failure.error;
      const seen = latest;
      if (seen) yield seen.seq;
      if (seen?.ended) return;
    }
  } finally {
    stop();
    if (stopListening) stopListening();
  }
}

export async function* watchRun(
  core: Core,
  project: string,
  id: string,
  options: Following & { after?: number } = {},
): AsyncGenerator<RunEvent> {
  checkKeys(options, "The watch's options", ["after", "signal"]);
  let next = checkAfter(options.after) + 1;
  const runId = await runIdOf(core, project, id);
  for await (const seq of progress(core, project, runId, options.signal)) {
    while (next < seq) {
      const events = await core.reader.page(runId, next);
      if (events.length === 0) throw runNotFound(id);
      next += events.length;
      for (const event of events) yield toRunEvent(event);
    }
  }
}

export async function* streamRun(
  core: Core,
  project: string,
  id: string,
  options: Following & { after?: string } = {},
): AsyncGenerator<StreamEntry> {
  checkKeys(options, "The stream's options", ["after", "signal"]);
  let cursor = options.after ?? "";
  if (!/^[\d/]{0,40}$/.test(cursor))
    throw invalid(`after is ${quote(cursor)}. Give the cursor of an earlier entry.`);
  const runId = await runIdOf(core, project, id);
  const prefix = `${runId}/`;
  for await (const _ of progress(core, project, runId, options.signal, SPACES.stream)) {
    for await (const { key, value } of core.reader.all({
      space: SPACES.stream,
      prefix,
      after: prefix + cursor,
    })) {
      const { chunk, ...step } = JSON.parse(value) as StreamRecord;
      cursor = key.slice(prefix.length);
      yield chunk === undefined
        ? { cursor, ...step, reset: true }
        : { cursor, ...step, reset: false, chunk: decode(chunk) };
    }
  }
}
