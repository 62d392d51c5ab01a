import { expect, test } from "vitest";
import { cli, project, startCli, startProcess } from "../support/cli.ts";

const files = {
  "w.js": `import { defineWorkflow } from "stepwell";
    export default defineWorkflow({ meta: { name: "w" }, async run(wf) {
      const me = await wf.agents.open({ key: "me", runtime: "caller" });
      const first = await me.run({ prompt: "Pick a number.", schema: { type: "integer" } });
      return [first.outcome.value, (await me.run({ prompt: "Pick a colour." })).outcome.value];
    } });`,
};

test("the caller is shown each prompt and answers from a shell, and a question is answered at the terminal", async () => {
  const run = startCli(["run", "w.js"], { cwd: project(files), stdin: "blue\n" });
  const [, first] = await run.printed(/Pick a number[\s\S]*?agent result (\S+)/);
  expect(await cli(["agent", "result", first, "1.5"])).toMatchObject({
    code: 1,
    stdout: expect.stringContaining("must be integer"),
  });
  expect((await cli(["agent", "waiting", first, "--reason", "thinking"])).code).toBe(0);
  expect((await cli(["agent", "result", first], { stdin: "\ufeff7\r\n" })).code).toBe(0);
  const [, second] = await run.printed(/Pick a colour[\s\S]*?agent result (\S+)/);
  expect((await cli(["agent", "result", first, '"stale"'])).code).toBe(1);
  await cli(["agent", "ask", second, "Which colour?"]);
  await run.printed(/The person replied: blue/);
  expect((await cli(["agent", "result", second, '"blue"'])).code).toBe(0);
  expect((await run.ended).json).toEqual([7, "blue"]);
});

test("importing stepwell loads no agent SDK", async () => {
  const cwd = project({
    "hooks.js": `export function resolve(name, context, next) {
      if (/^(ai$|hono|@agentclientprotocol|@modelcontextprotocol)/.test(name)) throw new Error(name);
      return next(name, context);
    }`,
    "app.js": `(await import("node:module")).register("./hooks.js", import.meta.url);
      await import("stepwell");
      await import("stepwell/agents");`,
  });
  expect(await startProcess(process.execPath, ["app.js"], { cwd }).ended).toMatchObject({
    code: 0,
    stderr: "",
  });
});
