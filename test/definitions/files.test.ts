import type { Engine } from "stepwell";
import { expect, it } from "vitest";
import { loadWorkflows } from "../../src/cli/load/load.ts";
import { cli, project, startProcess } from "../support/cli.ts";
import { openEngine, runToEnd } from "../support/engine.ts";
import { sqlite } from "../support/stores.ts";

const yaml = (output) => `steps:\n  - { id: nap, kind: sleep, ms: 1 }\noutput: ${output}\n`;

it("runs a file as Windows saves it", async () => {
  const cwd = project({
    "greet.yaml": `\uFEFF${yaml("¡hola ${input}, from ${run.workflow}!").replaceAll("\n", "\r\n")}`,
  });
  const { json, code } = await cli(["run", "greet.yaml", "--input", '"世界"'], { cwd });
  expect([code, json]).toEqual([0, "¡hola 世界, from greet!"]);
});

it("takes the definitions in a folder, and leaves other data alone", async () => {
  const body = { steps: [{ id: "t", kind: "task" }] };
  const dir = project({
    "a.yml": yaml(1),
    "b.json": JSON.stringify({ id: "named", body }),
    "ci.yaml": "steps:\n  - run: make\nkind: pipeline\n",
  });
  expect((await loadWorkflows([dir])).map(({ workflow }) => workflow.name)).toEqual(["a", "named"]);
});

it.each([
  ["a.json", '{\n  "steps": [}', /a\.json.*line 2, column 13/],
  ["a.yaml", "steps: []\nsteps: []", /a\.yaml.*line 2, column 1/],
  ["a.yaml", "steps:\n  - { id: a, kind: sleep, sm: 1 }", /a\.yaml.*steps\[0\]\.sm/],
])("names the mistake in %s", async (name, text, message) => {
  await expect(loadWorkflows([`${project({ [name]: text })}/${name}`])).rejects.toThrow(message);
});

it("runs what a file holds after it goes back to an older body", async () => {
  const db = await sqlite.newDb();
  let engine: Engine;
  for (const output of ["old", "new", "old"]) {
    const loaded = await loadWorkflows([project({ "d.yaml": yaml(output) })]);
    engine = await openEngine({ db, workflows: loaded.map(({ workflow }) => workflow) });
    expect(await runToEnd(engine, "d")).toBe(output);
  }
  await engine.definitions.put({
    id: "d",
    body: { steps: [{ id: "z", kind: "sleep", ms: 0 }], output: "newest" },
  });
  expect(await runToEnd(engine, "d")).toBe("newest");
});

it("loads no validator or pattern engine until a definition is used", async () => {
  const cwd = project({
    "hooks.js": `export const resolve = (name, context, next) =>
      /^(zod|re2js)/.test(name) ? Promise.reject(new Error("loaded")) : next(name, context);`,
    "main.js": `import { register } from "node:module";
      register("./hooks.js", import.meta.url);
      const engine = await (await import("stepwell")).createEngine();
      console.log("opened");
      await engine.definitions.put({ id: "d", body: {} }).catch((error) => console.log(error.message));
      await engine.close();`,
  });
  expect((await startProcess(process.execPath, ["main.js"], { cwd }).ended).output).toBe("opened\nloaded\n");
});
