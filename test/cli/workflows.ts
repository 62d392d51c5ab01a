// Workflow files for the command to run.
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { project } from "../support/cli.ts";

/** A file whose workflow `name` has this body. `effect(x)` is counted outside the engine; `gate(x)` waits for a file. */
export function source(body, { name = "job", keys = "", before = "" } = {}) {
  return `
    import { appendFileSync, existsSync } from "node:fs";
    import { setTimeout as sleep } from "node:timers/promises";
    import { defineWorkflow, NonRetryableError } from "stepwell";
    const effect = (text: string) => appendFileSync("effects", text + "\\n");
    const gate = async (file: string, signal?: AbortSignal) => {
      console.error("at the gate");
      while (!existsSync(file)) await sleep(10, undefined, { signal });
    };
    ${before}
    export default defineWorkflow({ meta: { name: "${name}" }, ${keys} async run(wf, input) { ${body} } });`;
}

export function projectOf(body, options = {}) {
  return project({ "job.ts": source(body, options) });
}

export function effectsIn(dir) {
  const file = join(dir, "effects");
  return existsSync(file) ? readFileSync(file, "utf8").trimEnd().split("\n") : [];
}

export const GATED = `
  await wf.do("first", () => effect("first"));
  await wf.do("second", async ({ signal }) => { await gate("open", signal); effect("second"); });
  return input ?? "finished";`;
