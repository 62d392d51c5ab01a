import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { cli, ROOT, startProcess } from "../support/cli.ts";
import { tempDir } from "../support/stores.ts";

test("the first example, killed and started again, imports every package once", {
  timeout: 60_000,
}, async () => {
  const cwd = tempDir();
  const start = () => startProcess(process.execPath, [join(ROOT, "examples/start.js")], { cwd });
  const first = start();
  const [, runId] = await first.printed(/Started run (run_\w+)[\s\S]*^done +insert batch/m);
  expect(first.stderr).toContain(`kill -9 ${first.child.pid}`);
  await first.kill();

  const { json, stderr } = await start().ended;
  const count =
    Object.keys(JSON.parse(readFileSync(join(ROOT, "package-lock.json"), "utf8")).packages).length - 1;
  expect(stderr).toContain(`Continuing run ${runId}`);
  expect([json.imported, Object.values(json.licences).reduce((a, b) => a + b)]).toEqual([count, count]);
  const { attempts } = (await cli(["runs", "show", runId, "--json"], { cwd })).json;
  const succeeded = attempts.filter(({ status }) => status === "succeeded").map(({ op }) => op);
  expect(succeeded.sort()).toEqual([...new Set(attempts.map(({ op }) => op))].sort());
});
