// `start`, `runs` and `logs` with --app or --preview, and `flows`.
import type { FlowSpec } from "../../flows/types.ts";
import type { FlowEvent, FlowLogLine, FlowRun, FlowTry } from "../../flows/views.ts";
import { invalid } from "../../values/check.ts";
import { formatMs } from "../../values/duration.ts";
import { clip, relative } from "../describe.ts";
import { note, print, printResult } from "../output.ts";
import { readJsonOption } from "../read.ts";
import { printTable } from "../table.ts";
import { call } from "./call.ts";
import { NotForFlows, type Where } from "./options.ts";

const SHOWN = 50;
const ALWAYS = ["db", "project", "url", "apiKey", "json", "app", "preview"];

type Options = Where & Record<string, unknown>;

/** Gives the call's arguments, and refuses an option that a flow has no use for. */
function argsOf(options: Options, ...taken: string[]): Record<string, unknown> {
  const other = Object.keys(options).find((key) => ![...ALWAYS, ...taken].includes(key));
  if (other) {
    const flag = other.replace(/[A-Z]/g, (letter) => `-${letter.toLowerCase()}`);
    throw new NotForFlows("invalid_argument", `--${flag} is not for a hosted app's flow. Leave it out.`);
  }
  return Object.fromEntries(["app", "preview", ...taken].map((key) => [key, options[key]]));
}

export async function flows(options: Options): Promise<void> {
  type Summary = FlowSpec & { app: string; unfinished: number; lastRun: FlowRun | null };
  const result = await call<{ flows: Summary[] }>(options, "list_flows", argsOf(options));
  const rows = result.flows.map(({ app, name, stepTimeoutMs, retries, unfinished, lastRun }) => [
    ...[app, name, formatMs(stepTimeoutMs), String(retries), String(unfinished)],
    lastRun ? `${lastRun.run} ${lastRun.status}` : "",
  ]);
  printResult(options, result, () => {
    if (rows.length === 0) note("There are no flows. An app declares them in its wirl.json.");
    else printTable(["APP", "FLOW", "STEP TIMEOUT", "RETRIES", "UNFINISHED", "LAST RUN"], rows);
  });
}

export async function start(flow: string, options: Options & { input?: string }): Promise<void> {
  const args = { ...argsOf(options, "input", "key", "fast"), flow };
  const input = await readJsonOption("--input", options.input);
  const started = await call<{ run: string; created: boolean }>(options, "start_flow", { ...args, input });
  printResult(options, started, () => {
    print(started.run);
    if (!started.created) note("The key names this run already, so nothing was started.");
  });
}

export async function list(flow: string | undefined, options: Options): Promise<void> {
  const args = { ...argsOf(options, "status", "limit"), flow };
  const result = await call<{ runs: FlowRun[] }>(options, "list_flow_runs", args);
  const rows = result.runs.map(({ run, flow, status, step, createdAt, key }) => {
    return [run, flow, status, step, relative(new Date(createdAt)), key ?? ""];
  });
  printResult(options, result, () => {
    if (rows.length === 0) note("There are no such runs.");
    else printTable(["RUN", "FLOW", "STATUS", "STEP", "STARTED", "KEY"], rows);
  });
}

function printSome<Item>(head: string[], all: Item[], shown: Item[], rowOf: (item: Item) => string[]): void {
  if (all.length === 0) return;
  print("");
  printTable(head, shown.map(rowOf));
  if (all.length > shown.length)
    note(`${all.length - shown.length} earlier ones are left out. --json has them all.`);
}

/** The newest, after the latest of the earlier ones that went wrong. */
function printTries(tries: FlowTry[], wasRetried: boolean): void {
  const wrong = tries.slice(0, -SHOWN).filter(({ status }) => status !== "succeeded");
  const head = ["N", "STEP", "TRY", ...(wasRetried ? ["GEN"] : []), "VERSION", "STATUS", "ERROR"];
  printSome(head, tries, [...wrong.slice(-SHOWN), ...tries.slice(-SHOWN)], (one) => [
    ...[one.n, one.step, one.attempt, ...(wasRetried ? [one.generation] : [])].map(String),
    ...[String(one.version ?? ""), one.status, clip(one.error ?? "")],
  ]);
}

export async function show(run: string, options: Options): Promise<void> {
  type Shown = FlowRun & {
    tries: FlowTry[];
    events: FlowEvent[];
    paused: string | null;
    page: string | null;
  };
  const shown = await call<Shown>(options, "get_flow_run", { ...argsOf(options), run });
  const { waiting, startedBy, status, events } = shown;
  const facts = {
    ...{
      Run: shown.run,
      Flow: shown.flow,
      Key: shown.key,
      Status: status,
      Paused: shown.paused,
      Step: shown.step,
    },
    Waiting: waiting && `for ${waiting.event} until ${waiting.until}`,
    Sleeping: shown.sleepingUntil && `until ${shown.sleepingUntil}`,
    "Started by": startedBy && String(startedBy.email ?? startedBy.via),
    Output: status === "done" && (shown.outputTruncated ? "over 64 KiB" : JSON.stringify(shown.output)),
    Error: shown.error,
    Page: shown.page,
  };
  printResult(options, shown, () => {
    printTable(
      undefined,
      Object.entries(facts).flatMap(([label, value]) => (value ? [[label, value]] : [])),
    );
    printTries(shown.tries, shown.generation > 0);
    printSome(
      ["EVENT", "FROM", "REACHED", "BODY"],
      events,
      events.slice(-SHOWN),
      ({ event, from, reached, body }) => {
        return [event, String(from.email ?? from.via), reached ? "yes" : "no", clip(JSON.stringify(body))];
      },
    );
  });
}

export async function logs(options: Options): Promise<void> {
  const result = await call<{ lines: FlowLogLine[] }>(
    options,
    "get_flow_logs",
    argsOf(options, "run", "since"),
  );
  printResult(options, result, () => {
    for (const { at, n, step, message } of result.lines)
      print(`${new Date(at).toISOString()}  ${n} ${step}  ${message}`);
  });
}

export async function send(words: string[], options: Options & { payload?: string }): Promise<void> {
  const { payload: _, ...args } = argsOf(options, "payload");
  const [run, event] = words;
  if (words.length !== 2) throw invalid("Give a run and an event's name. Its body goes in --payload.");
  const body = await readJsonOption("--payload", options.payload);
  const result = await call(options, "send_flow_event", { ...args, run, event, body });
  printResult(options, result, () => print(`The run has its ${event}.`));
}

async function steer(operation: string, run: string | undefined, options: Options, args: object) {
  if (run === undefined) throw invalid("Give the run's id or key.");
  const result = await call<FlowRun>(options, operation, { ...args, run });
  printResult(options, result, () => print(`${result.run} is ${result.status}.`));
}

export function retry(run: string | undefined, options: Options): Promise<void> {
  const from = /^\d+$/.test(String(options.from)) ? Number(options.from) : options.from;
  return steer("retry_flow_run", run, options, { ...argsOf(options, "from"), from });
}

export function cancel(run: string | undefined, options: Options): Promise<void> {
  return steer("cancel_flow_run", run, options, argsOf(options, "reason"));
}
