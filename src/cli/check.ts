// `stepwell check`
import type { Warning } from "../diagram/graph.ts";
import { type CheckReport, checkRuns, type Finding } from "../engine/api/check.ts";
import { cronOf } from "../engine/chores/schedules.ts";
import { Core } from "../engine/core.ts";
import { settingsOf } from "../engine/settings.ts";
import type { Workflow } from "../engine/workflow.ts";
import { drawFiles } from "../server/graphs/drawing.ts";
import { encrypted, keysInEnvironment } from "../store/encryption/encrypted.ts";

import { openStore } from "../store/open.ts";
import { EXIT } from "./exit.ts";
import { isLive, LiveRegion } from "./live-region.ts";
import { sourceOf } from "./load/formats.ts";
import { loadWorkflows } from "./load/load.ts";
import { dbOf, reportTrouble } from "./open.ts";
import type { SharedOptions } from "./options.ts";
import { note, paint, print, printResult, reserveStdout } from "./output.ts";
import { plural } from "./text.ts";

const BAR_WIDTH = 30;
const RUNS_SHOWN = 5;

async function warningsIn(files: string[]): Promise<Warning[]> {
  const found = new Map<string, Warning>();
  for (const [index, [drawn]] of (await drawFiles(files, new AbortController().signal)).entries()) {
    // The replay decides the check, so a file that runs but cannot be drawn does not fail it.
    if (drawn?.problem) note(`${files[index]} was not searched for warnings. ${drawn.problem}`, "yellow");
    for (const warning of drawn?.warnings ?? []) {
      const { file, line, column, message, code } = warning;
      found.set(`${file}:${line}:${column}: warning: ${message} [${code}]`, warning);
    }
  }
  for (const line of found.keys()) note(line, "yellow");
  return [...found.values()];
}

function bar(done: number, total: number): string {
  const filled = Math.floor((done / total) * BAR_WIDTH);
  const cells = paint("cyan", "█".repeat(filled), process.stderr) + "░".repeat(BAR_WIDTH - filled);
  return `${cells} ${done.toLocaleString("en-US")} of ${plural(total, "run")}`;
}

async function replay(db: string, workflows: Workflow[]): Promise<CheckReport> {
  const store = await openStore({ db, create: false });
  let progress: [done: number, total: number] | undefined;
  const region = isLive(process.stderr)
    ? new LiveRegion(process.stderr, () => (progress ? [bar(...progress)] : []))
    : undefined;
  try {
    // Never started, so it announces itself to nobody, claims nothing and fires no timer.
    const core = new Core(
      await encrypted(store, keysInEnvironment(), "passing"),
      settingsOf({ workflows, onError: reportTrouble }),
    );
    return await checkRuns(core, (...counts) => {
      progress = counts;
    });
  } finally {
    progress = undefined;
    region?.close();
    await store.close();
  }
}

function printReport({ checked, blocked, skipped }: CheckReport): void {
  const groups = new Map<string, Finding[]>();
  for (const finding of blocked) {
    const { workflow, version, step, reason } = finding;
    const title = `${workflow}, version ${version}${step ? `, at ${step}` : ""}\n  ${reason}`;
    groups.get(title)?.push(finding) ?? groups.set(title, [finding]);
  }
  for (const [title, findings] of groups) {
    print(`${plural(findings.length, "run")} of ${title}`, "red");
    for (const { runId, project } of findings.slice(0, RUNS_SHOWN)) print(`  ${runId} (project ${project})`);
    if (findings.length > RUNS_SHOWN)
      print(`  and ${plural(findings.length - RUNS_SHOWN, "other")}, which --json lists`);
  }
  for (const { workflow, runs } of skipped) {
    print(`Not checked: ${plural(runs, "run")} of ${workflow}, which these paths do not hold.`, "yellow");
  }
  const verdict = `${blocked.length.toLocaleString("en-US").replace(/^0$/, "none")} would be blocked`;
  print(`Checked ${plural(checked, "unfinished run")}: ${verdict}.`, blocked.length > 0 ? "red" : "green");
}

export async function check(paths: string[], options: SharedOptions): Promise<void> {
  reserveStdout();
  const loaded = await loadWorkflows(paths);
  // An engine would refuse to start on one that is not valid.
  for (const { workflow } of loaded)
    for (const schedule of workflow.schedules ?? []) await cronOf(workflow, schedule);
  const warnings = await warningsIn([
    ...new Set(loaded.map(({ workflow, file }) => sourceOf.get(workflow) ?? file)),
  ]);
  const report = await replay(
    dbOf(options),
    loaded.map(({ workflow }) => workflow),
  );
  printResult(options, { ...report, warnings }, () => printReport(report));
  if (report.blocked.length > 0) process.exitCode = EXIT.failed;
}
