// The commands that steer runs. They record what should happen; whichever process holds the code does it.
import type {
  BulkResult,
  CancelOptions,
  ForkOptions,
  RetryOptions,
  RunFilter,
  Runs,
} from "../../engine/api/types.ts";
import { invalid } from "../../values/check.ts";
import type { Run } from "../../values/run.ts";
import { standingOf } from "../describe.ts";
import { EXIT } from "../exit.ts";
import { withApi } from "../open.ts";
import type { SharedOptions } from "../options.ts";
import { note, print, printResult } from "../output.ts";
import { readJsonOption } from "../read.ts";
import { plural } from "../text.ts";

const REFUSALS_SHOWN = 20;

const OUTCOMES = {
  delivered: "a waiting run has it",
  buffered: "the run keeps it until it waits for it",
  parked: "no run waits for it yet, so it is kept for 24 hours",
  duplicate: "this event id was sent before, so nothing changed",
};

function onOne(options: SharedOptions, command: (runs: Runs) => Promise<Run>): Promise<void> {
  return withApi(options, async ({ runs }) => {
    const run = await command(runs);
    printResult(options, run, () => print(`${run.runId} ${standingOf(run)}`));
    // Most often no process has its code, which would otherwise go unnoticed.
    if (run.phase === "queued" && !options.json) note(await runs.why(run.runId), "dim");
  });
}

function onOneOrMany(
  id: string | undefined,
  options: SharedOptions & RunFilter,
  done: string,
  one: (runs: Runs, id: string) => Promise<Run>,
  many: (runs: Runs, filter: RunFilter) => Promise<BulkResult>,
): Promise<void> {
  const { workflow, status, phase } = options;
  if ((id === undefined) === ((workflow ?? status ?? phase) === undefined))
    throw invalid("Give either a run, or a filter made of --workflow, --status and --phase.");
  if (id !== undefined) return onOne(options, (runs) => one(runs, id));
  return withApi(options, async ({ runs }) => {
    const result = await many(runs, { workflow, status, phase });
    const { count, refused } = result;
    printResult(options, result, () => {
      for (const { runId, message } of refused.slice(0, REFUSALS_SHOWN))
        note(`${runId}: ${message}`, "yellow");
      print(`${plural(count, "run")} ${done}${refused.length > 0 ? `, ${refused.length} refused` : ""}`);
    });
    if (refused.length > 0) process.exitCode = EXIT.failed;
  });
}

export function cancel(
  id: string | undefined,
  options: SharedOptions & RunFilter & CancelOptions,
): Promise<void> {
  const how = { reason: options.reason, rollback: options.rollback };
  return onOneOrMany(
    id,
    options,
    "cancelled",
    (runs, run) => runs.cancel(run, how),
    (runs, filter) => runs.cancelMany(filter, how),
  );
}

export function retry(
  id: string | undefined,
  options: SharedOptions & RunFilter & RetryOptions,
): Promise<void> {
  const how = { from: options.from, timeout: options.timeout };
  return onOneOrMany(
    id,
    options,
    "retried",
    (runs, run) => runs.retry(run, how),
    (runs, filter) => runs.retryMany(filter, how),
  );
}

export function fork(id: string, options: SharedOptions & ForkOptions): Promise<void> {
  const { from, timeout, version } = options;
  return onOne(options, (runs) => runs.fork(id, { from, timeout, version }));
}

export function hold(command: "pause" | "resume", id: string, options: SharedOptions): Promise<void> {
  return onOne(options, (runs) => runs[command](id));
}

export async function send(
  words: string[],
  options: SharedOptions & { eventKey?: string; payload?: string; eventId?: string },
): Promise<void> {
  const { eventKey: key, eventId } = options;
  if (words.length !== (key === undefined ? 2 : 1))
    throw invalid(
      "Give a run and an event's name, or --event-key and an event's name. A payload goes in --payload.",
    );
  const event = {
    event: words.at(-1) as string,
    payload: await readJsonOption("--payload", options.payload),
    eventId,
  };
  return withApi(options, async ({ runs, events }) => {
    const result = await (key === undefined
      ? runs.signal(words[0] as string, event)
      : events.publish({ ...event, key }));
    printResult(options, result, () => print(`${result.outcome}: ${OUTCOMES[result.outcome]}`));
  });
}
