// The commands that look at runs.
import type { ListOptions, Runs } from "../../engine/api/types.ts";
import { formatMs } from "../../values/duration.ts";
import { quote } from "../../values/errors.ts";
import type { Attempt, Run, RunDetail, RunEvent } from "../../values/run.ts";
import { brief, briefError, clip, labelOf, relative, standingOf, styleOf } from "../describe.ts";
import { Follower } from "../follow/follow.ts";
import { answerIn } from "../follow/steps.ts";
import { withApi } from "../open.ts";
import type { SharedOptions } from "../options.ts";
import { drained, note, print, printJson, printResult } from "../output.ts";
import { type Cell, printTable } from "../table.ts";

const ATTEMPTS_SHOWN = 100;
/** How far back in a journal the answers that people gave are looked for. */
const EVENTS_SEARCHED = 10_000;
const NAME_LENGTH = 60;

const styled = (standing: string): Cell => [styleOf(standing), standing];
const took = (from: Date, to: Date | null) => formatMs((to ?? new Date()).getTime() - from.getTime());
const when = (time: Date) => `${time.toISOString()} (${relative(time)})`;

function runRow(run: Run): Cell[] {
  const { runId, workflow, version, createdAt, endedAt, idempotencyKey } = run;
  const name = version === 1 ? workflow : `${workflow} v${version}`;
  return [
    runId,
    name,
    styled(standingOf(run)),
    relative(createdAt),
    took(createdAt, endedAt),
    idempotencyKey ?? "",
  ];
}

export function list(workflow: string | undefined, options: SharedOptions & ListOptions): Promise<void> {
  const { status, phase, cursor, limit } = options;
  return withApi(options, async ({ runs }) => {
    const page = await runs.list({ workflow, status, phase, cursor, limit, brief: !options.json });
    printResult(options, page, () => {
      if (page.runs.length === 0)
        note(
          `There are no ${status || phase ? "such " : ""}runs${workflow ? ` of ${quote(workflow)}` : ""}.`,
        );
      else printTable(["RUN", "WORKFLOW", "STATE", "STARTED", "TIME", "KEY"], page.runs.map(runRow));
      if (page.cursor) note(`For the next page, add --cursor ${page.cursor}`, "dim");
    });
  });
}

function attemptRow({
  op,
  name,
  attempt,
  generation,
  status,
  startedAt,
  endedAt,
  error,
  output,
}: Attempt): Cell[] {
  const result = error ? briefError(error) : output === undefined ? "" : brief(output);
  const number = generation > 0 ? `${attempt} (retry ${generation})` : String(attempt);
  return [labelOf(op, clip(name, NAME_LENGTH)), number, styled(status), took(startedAt, endedAt), result];
}

function printDetail(
  { run, attempts, moreAttempts, timers, waits }: RunDetail,
  why: string | undefined,
  answers: string[],
): void {
  const value = (shown: unknown) => shown !== undefined && brief(shown);
  const facts: [string, Cell | false | null | undefined][] = [
    ["run", run.runId],
    ["workflow", `${run.workflow}, version ${run.version}`],
    ["status", [styleOf(standingOf(run)), run.phase ? `running (${run.phase})` : run.status]],
    ["why", why],
    ["key", run.idempotencyKey],
    ["parent", run.parentRunId],
    ["started", when(run.createdAt)],
    ["ended", run.endedAt && when(run.endedAt)],
    ["cost", run.costUsd > 0 && `$${run.costUsd.toFixed(4)}`],
    ["input", value(run.input)],
    ["progress", value(run.progress)],
    ["output", value(run.output)],
    ["error", run.error && briefError(run.error)],
    ...answers.slice(-ATTEMPTS_SHOWN).map((answer): [string, string] => ["answer", answer]),
    ...timers
      .slice(0, ATTEMPTS_SHOWN)
      .map(({ op, kind, name, at }): [string, string] => [
        kind,
        `${labelOf(op ?? "", name)}, at ${when(at)}`,
      ]),
    ...waits
      .slice(0, ATTEMPTS_SHOWN)
      .map(({ op, name, event, key }): [string, string] => [
        "wait",
        `${labelOf(op, name)}, for the event ${quote(event)}${key === null ? "" : ` with key ${quote(key)}`}`,
      ]),
  ];
  printTable(
    undefined,
    facts.flatMap(([label, cell]) => (cell ? [[["dim", label], cell] as Cell[]] : [])),
  );
  if (attempts.length === 0) return;
  print(
    moreAttempts ? "\nEarlier attempts are left out; `stepwell runs watch --json` has them all." : "",
    "dim",
  );
  printTable(["STEP", "ATTEMPT", "STATUS", "TIME", "RESULT"], attempts.map(attemptRow));
}

export function show(id: string, options: SharedOptions): Promise<void> {
  return withApi(options, async ({ runs }) => {
    const detail = await runs.get(id, options.json ? {} : { limit: ATTEMPTS_SHOWN });
    if (options.json) return printJson(detail);
    const answers: string[] = [];
    for await (const event of journalOf(runs, id, Math.max(0, detail.eventCount - EVENTS_SEARCHED))) {
      const answer = answerIn(event);
      if (answer) answers.push(`${event.name}, ${answer}`);
    }
    printDetail(detail, detail.run.phase ? await runs.why(id) : undefined, answers);
  });
}

export function why(id: string, options: SharedOptions): Promise<void> {
  return withApi(options, async ({ runs }) => {
    const sentence = await runs.why(id);
    printResult(options, { why: sentence }, () => print(sentence));
  });
}

/** A slow reader holds the journal back, so that a long one is never all in memory. */
async function printEach(
  events: AsyncIterable<RunEvent>,
  printOne: (event: RunEvent) => void,
): Promise<void> {
  for await (const event of events) {
    printOne(event);
    if (process.stdout.writableNeedDrain) await drained();
  }
}

export function watch(id: string, options: SharedOptions): Promise<void> {
  return withApi(options, async ({ runs }) => {
    if (options.json) return printEach(runs.watch(id), (event) => printJson(event, 0));
    const { runId } = (await runs.get(id, { attempts: false })).run;
    await new Follower(runs, { stream: process.stdout, shared: options }).follow(runId);
    const { status, error } = (await runs.get(runId, { attempts: false })).run;
    print(
      `Run ${runId} ended as ${status.replace("_", " ")}${error ? `: ${briefError(error)}` : "."}`,
      styleOf(status),
    );
  });
}

async function* journalOf(runs: Runs, id: string, from = 0): AsyncGenerator<RunEvent> {
  for (let after = from - 1, more = true; more; ) {
    const page = await runs.journal(id, { after });
    yield* page.events;
    after += page.events.length;
    more = page.more;
  }
}

export function logs(options: SharedOptions & { run: string; follow?: boolean }): Promise<void> {
  const names = new Map<string | undefined, string>();
  return withApi(options, ({ runs }) =>
    printEach(options.follow ? runs.watch(options.run) : journalOf(runs, options.run), (event) => {
      const { kind, op = "", name, at, message = "" } = event;
      if (kind === "step.started") names.set(op, `${labelOf(op, name ?? "")}: `);
      else if (kind === "step.completed") names.delete(op);
      if (kind !== "log") return;
      if (options.json) printJson(event, 0);
      else print(`${at.toISOString()}  ${names.get(op) ?? ""}${message.replaceAll("\n", "\n  ")}`);
    }),
  );
}
