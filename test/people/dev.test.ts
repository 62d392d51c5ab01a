import { cpSync, readFileSync, realpathSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { defineWorkflow } from "stepwell";
import { expect, test } from "vitest";
import { openServer } from "../server/support.ts";
import { cli, project, ROOT, startCli, startProcess, writeFiles } from "../support/cli.ts";
import { latch, until } from "../support/engine.ts";
import { sqlite, tempDir } from "../support/stores.ts";
import { browser } from "./support.ts";

const WORKFLOW = `import { defineWorkflow } from "stepwell";
import { word } from "../lib/word.ts";
export default defineWorkflow({
  meta: { name: "nap" },
  async run(wf) {
    const before = await wf.do("before", () => word);
    await wf.sleep("long", "1d");
    return [before, await wf.do("after", () => word)];
  },
});`;

const word = (text) => ({ "lib/word.ts": `export const word = ${text};` });

test("`stepwell dev` keeps its session and its runs through saves, a syntax error and a crash", async () => {
  const cwd = project({ "flows/nap.ts": WORKFLOW, ...word('"unclosed') });
  const dev = startCli(["dev", "flows", "--port", "0"], { cwd });
  const [, url, link] = await dev.printed(/Listening on (\S+)\nSign in: (\S+)/);
  const tab = browser(url);
  await tab.open(link, { method: "POST" });
  const me = (check) => until(async () => check(await tab.me().catch(() => ({}))));
  const save = async (files) => {
    const before = (await tab.me()).loaded_at;
    writeFiles(cwd, files);
    await me(({ loaded_at, problem }) => loaded_at && loaded_at !== before && problem === null);
  };
  expect(await tab.me()).toMatchObject({
    role: "admin",
    dev: true,
    problem: expect.stringContaining("word.ts:1"),
  });
  expect((await browser(url).me()).problem).toBeNull();

  await save(word('"old"'));
  const { run_id: run } = (await tab.api("POST", "/runs", { workflow: "nap" })).body;
  const { op } = await until(async () => (await tab.api("GET", `/runs/${run}`)).body.timers[0]);
  writeFiles(cwd, word("{"));
  await me(({ problem }) => problem);
  expect((await tab.api("GET", "/workflows")).body.workflows).toMatchObject([{ name: "nap", served: true }]);

  writeFiles(cwd, {
    "flows/deep/crash.ts": '// defineWorkflow\nprocess.on("message", () => process.exit(1));',
    ...word(1),
  });
  await me(({ problem }) => /exited/.test(problem));

  await save({ "flows/deep/crash.ts": "", ...word('"new"') });
  await tab.api("POST", `/runs/${run}/skip`, { op });
  const output = await until(async () => (await tab.api("GET", `/runs/${run}`)).body.run.output);
  expect(output).toEqual(["old", "new"]);
  expect((await tab.api("GET", "/graph?workflow=nap")).body.graph.nodes.map(({ name }) => name)).toContain(
    "long",
  );
  expect((await dev.kill("SIGINT")).code).toBe(0);
  await expect(fetch(url)).rejects.toThrow();
}, 120_000);

test("a supplied result stands in for a running step and for a failing one, only under dev", async () => {
  const aborted = latch();
  const stuck = defineWorkflow({
    meta: { name: "stuck" },
    run: async (wf) => [
      await wf.do("hangs", ({ signal }) =>
        new Promise((resolve) => signal.addEventListener("abort", resolve)).then(aborted.open),
      ),
      await wf.do("fails", { retries: { delay: "1h" } }, () => Promise.reject(new Error("down"))),
    ],
  });
  const { db, engine, http } = await openServer(sqlite, { workflows: [stuck], dev: {} });
  const { runId } = await engine.runs.start({ workflow: stuck });
  const supply = (send, op, output) => send("POST", `/runs/${runId}/supply`, { op, output });
  const { op } = await until(async () => (await engine.runs.get(runId)).attempts[0]);
  const live = await openServer(sqlite, { db, workflows: [] });
  expect((await supply(live.http, op, 0)).status).toBe(403);
  expect((await live.http("POST", `/runs/${runId}/skip`, { op })).status).toBe(403);
  expect((await http("POST", `/runs/${runId}/skip`, { op })).body.error).toBe("not_waiting");
  await supply(http, op, { given: 1 });
  await aborted.opened;
  const retry = await until(async () =>
    (await engine.runs.get(runId)).timers.find(({ kind }) => kind === "retry"),
  );
  expect((await supply(http, op, 0)).body.error).toBe("not_waiting");
  await supply(http, retry.op, 2);
  expect(await engine.runs.wait(runId)).toEqual([{ given: 1 }, 2]);
});

test("`stepwell init` makes a project that runs before any install", async () => {
  const cwd = tempDir();
  expect((await cli(["init", "--retention", "soon"], { cwd })).code).toBe(2);
  expect((await cli(["init", "--json"], { cwd })).json.kept).toEqual([]);
  expect((await cli(["run", "workflows/order.ts"], { cwd })).json).toMatchObject({ item: "teapot" });
});

test("`stepwell init` from an installed copy depends on that copy, and never on a registry's", async () => {
  const cwd = realpathSync(tempDir());
  const home = join(cwd, "node_modules/stepwell");
  for (const name of ["package.json", "dist"])
    cpSync(join(ROOT, name), join(home, name), { recursive: true });
  symlinkSync(join(ROOT, "node_modules"), join(home, "node_modules"));
  const dependencyIn = async (folder) => {
    await startProcess(process.execPath, [join(home, "dist/cli/main.js"), "init", folder], { cwd }).ended;
    return JSON.parse(readFileSync(join(cwd, folder, "package.json"), "utf8")).dependencies.stepwell;
  };
  expect(await dependencyIn("shop")).toBe(`file:${home}`);
  expect(await dependencyIn(".")).toBeUndefined();
});

test("`stepwell init` overwrites nothing, and its app type-checks and runs", async () => {
  const cwd = project({ ".gitignore": "mine" });
  expect((await cli(["init", "--retention", "30d", "--json"], { cwd })).json.kept).toEqual([
    "package.json",
    ".gitignore",
  ]);
  expect(readFileSync(join(cwd, ".gitignore"), "utf8")).toBe("mine");
  expect(readFileSync(join(cwd, "app.ts"), "utf8")).toContain('retention: "30d"');
  const tool = (name, ...args) => startProcess(join(ROOT, "node_modules/.bin", name), args, { cwd }).ended;
  const [checked, ran] = await Promise.all([tool("tsc"), tool("tsx", "app.ts")]);
  expect(checked).toMatchObject({ code: 0, output: "" });
  expect(ran).toMatchObject({ code: 0, stdout: expect.stringContaining("kettle") });
});
