// `stepwell approvals`.
import { type Approval, approvalsOf } from "../../engine/api/approvals.ts";
import { DEFAULT_PROJECT } from "../../values/defaults.ts";
import { StepwellError } from "../../values/errors.ts";
import { brief, relative, suggest } from "../describe.ts";
import { withApi, withEngine } from "../open.ts";
import type { SharedOptions } from "../options.ts";
import { note, printResult } from "../output.ts";
import { inTurn } from "../prompt.ts";
import { printTable } from "../table.ts";
import { plural } from "../text.ts";
import { askAtTerminal } from "./terminal.ts";

function rowOf({ runId, workflow, name, approvers, expiresAt, details }: Approval): string[] {
  const people = approvers?.join(", ") ?? "any operator";
  const shown = details === undefined ? "" : brief(details);
  return [runId, workflow, name, people, expiresAt ? relative(expiresAt) : "never", shown];
}

export function list(run: string | undefined, options: SharedOptions & { cursor?: string }): Promise<void> {
  return withApi(options, async ({ approvals, runs }) => {
    const runId = run && (await runs.get(run, { attempts: false })).run.runId;
    const page = await approvals.list({ runId, cursor: options.cursor });
    printResult(options, page, () => {
      if (page.approvals.length === 0) note("Nothing waits for a person.");
      else printTable(["RUN", "WORKFLOW", "REQUEST", "FOR", "EXPIRES", "DETAILS"], page.approvals.map(rowOf));
      if (page.cursor) note(`For the next page, add --cursor ${page.cursor}`, "dim");
    });
  });
}

export async function answer(run: string, options: SharedOptions): Promise<void> {
  // What comes through a pipe is no person's answer.
  if (!process.stdin.isTTY)
    throw new StepwellError(
      "person_only",
      "Only a person may answer. Run this at a terminal, use the dashboard, or call approvals.decide from your app.",
    );
  await withEngine({ ...options, project: undefined }, {}, async (engine) => {
    const { runs } = engine.project(options.project ?? DEFAULT_PROJECT);
    const { runId } = (await runs.get(run, { attempts: false })).run;
    const open = async () => approvalsOf((await engine.core.reader.load(runId)).state);
    const asked = await open();
    for (const { op } of asked) askAtTerminal(engine, runId, op);
    await new Promise<void>((done) => inTurn(async () => done()));
    const left = (await open()).filter(({ op }) => asked.some((each) => each.op === op));
    if (asked.length === 0) note(`Run ${runId} waits for no person.`);
    else if (left.length === 0) note(`Answered. Follow it with: ${suggest(options, "runs", "watch", runId)}`);
    else note(`Run ${runId} still has ${plural(left.length, "open request")}.`, "yellow");
  });
}
