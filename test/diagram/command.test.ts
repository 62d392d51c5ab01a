import { expect, test } from "vitest";
import { cli, project } from "../support/cli.ts";
import { entrypoint, native } from "./draw.ts";

const cwd = () =>
  project({
    "two.ts": native('if (Math.random() > 0.5) await wf.do("a", f)', entrypoint('await step.sleep("b", 1)')),
    "wrangler.toml": 'main = "two.ts"',
    "none.ts": "export const one = 1;",
    "broken.ts": "\nconst = 1;",
  });

test("results go to standard output and warnings to standard error", async () => {
  const { code, stdout, stderr } = await cli(["diagram", "two.ts", "--format", "json"], { cwd: cwd() });
  expect(code).toBe(0);
  expect(JSON.parse(stdout).workflows).toMatchObject([
    { name: "w", nodes: [{ type: "if" }], functions: {} },
    { name: "W", nodes: [{ type: "step_sleep" }] },
  ]);
  expect(stderr).toMatch(/^two\.ts:2:5: warning: `Math\.random\(\)`/);
});

test("Wrangler's configuration stands for its main module", async () => {
  const { stdout } = await cli(["diagram", "wrangler.toml"], { cwd: cwd() });
  expect(stdout).toContain("sleep b");
});

test("one workflow can be picked", async () => {
  const { stdout } = await cli(["diagram", "two.ts", "--workflow", "W", "--format", "svg"], { cwd: cwd() });
  expect(stdout.match(/data-node="step.*?"/g)).toEqual(['data-node="step_sleep:b"']);
});

test.each([
  [["broken.ts"], "broken.ts:2:7"],
  [["none.ts"], "none.ts has no workflow"],
  [["two.ts", "--workflow", "x"], 'It has "w", "W"'],
])("%s is refused", async (args, message) => {
  const result = await cli(["diagram", ...args], { cwd: cwd() });
  expect(result).toMatchObject({ code: 2, stdout: "", stderr: expect.stringContaining(message) });
});
