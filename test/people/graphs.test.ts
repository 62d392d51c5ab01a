import { join } from "node:path";
import { defineWorkflow, httpFlow } from "stepwell";
import { storeGraphs } from "stepwell/server";
import { expect, test } from "vitest";
import { echo, gate, openServer } from "../server/support.ts";
import { cli, project, writeFiles } from "../support/cli.ts";
import { sqlite } from "../support/stores.ts";

const source = (name, step, version = 1) => `import { defineWorkflow } from "stepwell";
const helpMe_now = (wf) => wf.do("${step}", () => 1);
export default defineWorkflow({ meta: { name: "${name}", version: ${version} }, run: (wf) => helpMe_now(wf) });`;

const graphOf = async ({ http }, query) => (await http("GET", `/graph?workflow=${query}`)).body;

test("`stepwell run` stores each version's graph, and follows edits", async () => {
  const server = await openServer(sqlite);
  const cwd = project();
  for (const [step, version] of [
    ["draft", 1],
    ["first", 1],
    ["second", 2],
  ]) {
    writeFiles(cwd, { "w.ts": `\ufeff${source("w", step, version).replaceAll("\n", "\r\n")}` });
    expect((await cli(["run", "w.ts", "--db", server.db], { cwd })).code).toBe(0);
  }
  const { graph, lines } = await graphOf(server, "w&version=1");
  expect(Object.values(graph.functions)).toMatchObject([
    { nodes: [{ name: "first", at: { file: "w.ts", line: 2 } }] },
  ]);
  expect(lines).toContainEqual({ file: "w.ts", line: 2, text: source("w", "first").split("\n")[1] });
  expect(await graphOf(await server.as("read"), "w&version=2")).toMatchObject({
    graph: { name: "w" },
    lines: [],
  });
});

test("a file that crashes the parser costs only its own drawing", async () => {
  const server = await openServer(sqlite);
  const dir = project({
    "deep.js": `x = ${"[".repeat(200_000)}${"]".repeat(200_000)}`,
    "ok.js": source("gate", "a"),
  });
  expect((await graphOf(server, "echo")).problem).toMatch(/No drawing of this version is stored/);
  void storeGraphs(server.engine, [
    { workflow: echo, file: join(dir, "deep.js") },
    { workflow: gate, file: join(dir, "ok.js") },
  ]);
  expect(await graphOf(server, "echo")).toMatchObject({
    graph: null,
    problem: expect.stringMatching(/could not be drawn/),
  });
  expect((await graphOf(server, "gate")).graph.name).toBe("gate");
  expect(
    await server.engine.runs.wait((await server.engine.runs.start({ workflow: "echo", input: 1 })).runId),
  ).toBe(1);
});

test("two versions in one file each get their own graph", async () => {
  const versions = [1, 2].map((version) => defineWorkflow({ meta: { name: "w", version }, run: () => {} }));
  const server = await openServer(sqlite, { workflows: versions });
  const line = (version) =>
    `export const v${version} = defineWorkflow({ meta: { name: "w", version: ${version} }, run: (wf) => wf.sleep("nap ${version}", 1) });`;
  const file = join(
    project({ "w.ts": `import { defineWorkflow } from "stepwell";\n${line(2)}\n${line(1)}` }),
    "w.ts",
  );
  await storeGraphs(
    server.engine,
    versions.map((workflow) => ({ workflow, file, exportName: `v${workflow.version}` })),
  );
  for (const version of [1, 2])
    expect((await graphOf(server, `w&version=${version}`)).graph.nodes[0].name).toBe(`nap ${version}`);
});

test("definitions and flows are drawn on request", async () => {
  const server = await openServer(sqlite, {
    workflows: [httpFlow({ name: "refund", url: "http://127.0.0.1", retries: 2 })],
  });
  for (const id of ["old", "new"])
    await server.engine.definitions.put({ id: "doc", body: { steps: [{ id, kind: "task" }] } });
  expect((await graphOf(server, "doc&version=1")).graph.nodes).toMatchObject([{ name: "old" }]);
  expect(await graphOf(server, "doc")).toMatchObject({ version: 2, graph: { nodes: [{ name: "new" }] } });
  expect((await graphOf(server, "refund")).graph.nodes).toMatchObject([
    { name: "start", config: { retries: { limit: 2 } } },
  ]);
  expect((await graphOf(server, "nothing")).error).toBe("unknown_workflow");
});
