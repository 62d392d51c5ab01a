// `stepwell workflows` and `stepwell start`.
import type { Runs, StartSettings } from "../../engine/api/types.ts";
import type { WorkflowSummary } from "../../engine/api/workflows.ts";
import { allWorkflows } from "../../server/catalog.ts";
import { RunFailedError } from "../../values/run.ts";
import { clip, suggest } from "../describe.ts";
import { EXIT } from "../exit.ts";
import { withApi, withEither } from "../open.ts";
import type { SharedOptions } from "../options.ts";
import { note, print, printJson, printResult } from "../output.ts";
import { readJsonOption } from "../read.ts";
import { type Cell, printTable } from "../table.ts";

function rowOf({ name, version, kind, served, schedules, description }: WorkflowSummary): Cell[] {
  const crons = schedules.map(({ cron }) => cron).join(", ");
  return [name, String(version), kind, served ? "yes" : ["yellow", "no"], crons, clip(description ?? "")];
}

export async function workflows(options: SharedOptions): Promise<void> {
  const all = await withEither(options, (client) => client.workflows.list(), allWorkflows);
  printResult(options, { workflows: all }, () => {
    if (all.length === 0)
      note("There are no workflows. `stepwell serve <paths>` registers those in your files.");
    else printTable(["NAME", "VERSION", "KIND", "SERVED", "SCHEDULES", "DESCRIPTION"], all.map(rowOf));
  });
}

interface StartOptions
  extends SharedOptions,
    Pick<StartSettings, "timeout" | "delay" | "priority" | "subject"> {
  input?: string;
  key?: string;
  wait?: boolean;
}

async function printEnd(runs: Runs, runId: string): Promise<void> {
  note(`Waiting for ${runId}.`);
  try {
    printJson(await runs.wait(runId));
  } catch (error) {
    if (!(error instanceof RunFailedError)) throw error;
    const { status } = error.run;
    note(error.message, "red");
    process.exitCode = status === "stopped" || status === "cancelled" ? EXIT[status] : EXIT.failed;
  }
}

export async function start(workflow: string, options: StartOptions): Promise<void> {
  const { key: idempotencyKey, timeout, delay, priority, subject } = options;
  const input = await readJsonOption("--input", options.input);
  await withApi(options, async ({ runs }) => {
    const run = await runs.start({ workflow, input, idempotencyKey, timeout, delay, priority, subject });
    if (options.wait) return printEnd(runs, run.runId);
    printResult(options, run, () => {
      print(run.runId);
      note(`Follow it with: ${suggest(options, "runs", "watch", run.runId)}`);
    });
  });
}
