import { loadWorkflows } from "../load/load.ts";
import { withEngine } from "../open.ts";
import type { SharedOptions } from "../options.ts";
import { printJson, reserveStdout } from "../output.ts";
import { readJsonOption } from "../read.ts";

export async function run(file: string, _args: string[], options: SharedOptions & { input?: string }) {
  reserveStdout();
  const input = await readJsonOption("--input", options.input);
  const workflows = (await loadWorkflows([file])).map(({ workflow }) => workflow);
  await withEngine(options, { create: true, workflows, drive: "started" }, async ({ runs }) => {
    const { runId } = await runs.start({ workflow: workflows[0]?.name as string, input });
    printJson(await runs.wait(runId));
  });
}
