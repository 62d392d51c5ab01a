import { defineWorkflow } from "stepwell";
import { describe, expect, it } from "vitest";
import { openEngine, runToEnd, untilPhase } from "../support/engine.ts";
import { stores } from "../support/stores.ts";
import { wait } from "./support.ts";

const giving = (output) => ({ steps: [{ id: "nap", kind: "sleep", ms: 0 }], output });
const calling = (definition, more = {}) => ({
  id: `call-${definition}`,
  kind: "subworkflow",
  definition,
  ...more,
});

describe.each(stores)("$name", (store) => {
  it("gives an equal body its old version, and starts the highest", async () => {
    const engine = await openEngine({ db: await store.newDb() });
    const put = async (body) => (await engine.definitions.put({ id: "d", body })).version;
    const reordered = { output: { b: 2, a: 1 }, steps: [{ ms: 0, kind: "sleep", id: "nap" }] };
    expect([await put(giving({ a: 1, b: 2 })), await put(giving("new")), await put(reordered)]).toEqual([
      1, 2, 1,
    ]);
    expect(await runToEnd(engine, "d")).toBe("new");
    expect(await engine.definitions.get("d", { version: 1 })).toMatchObject({ body: giving({ a: 1, b: 2 }) });
    await expect(engine.definitions.get("d", { version: 3 })).rejects.toMatchObject({
      code: "definition_not_found",
    });
  });

  it("numbers concurrent puts from several nodes with no gap and no double", async () => {
    const db = await store.newDb();
    const engines = [await openEngine({ db }), await openEngine({ db }), await openEngine({ db })];
    const puts = Array.from({ length: 30 }, (_, n) =>
      engines[n % 3].definitions.put({ id: "d", body: giving(n % 10) }),
    );
    const versions = (await Promise.all(puts)).map(({ version }) => version);
    expect(new Set(versions)).toEqual(new Set([1, 2, 3, 4, 5, 6, 7, 8, 9, 10]));
    for (const [n, version] of versions.entries())
      expect((await engines[0].definitions.get("d", { version })).body).toEqual(giving(n % 10));
    expect((await engines[1].definitions.get("d")).version).toBe(10);
  });

  it("pins the versions of the whole tree when the run starts", async () => {
    const engine = await openEngine({ db: await store.newDb() });
    const put = (id, body) => engine.definitions.put({ id, body });
    await put("leaf", giving("first"));
    await put("leaf", giving("second"));
    await put("middle", { steps: [calling("leaf")] });
    const steps = [wait("go"), calling("middle"), calling("leaf", { version: 1 })];
    await put("root", { steps, output: ["${steps.call-middle.output}", "${steps.call-leaf.output}"] });
    const { runId } = await engine.runs.start({ workflow: "root" });
    await untilPhase(engine, runId, "waiting");
    for (const id of ["leaf", "middle", "root"]) await put(id, giving("too late"));
    await engine.runs.signal(runId, { event: "go" });
    expect(await engine.runs.wait(runId)).toEqual(["second", "first"]);
  });

  it("keeps projects apart, and lists by pages", async () => {
    const engine = await openEngine({ db: await store.newDb() });
    const other = engine.project("other");
    for (const id of ["b", "año/1", "a"]) await engine.definitions.put({ id, body: giving(id) });
    await other.definitions.put({ id: "a", body: giving("theirs") });
    expect([await runToEnd(engine, "a"), await runToEnd(other, "a")]).toEqual(["a", "theirs"]);
    await expect(other.runs.start({ workflow: "b" })).rejects.toMatchObject({ code: "unknown_workflow" });
    const first = await engine.definitions.list({ limit: 2 });
    expect(first.definitions.map(({ id }) => id)).toEqual(["a", "año/1"]);
    expect(await engine.definitions.list({ cursor: first.cursor })).toMatchObject({
      definitions: [{ id: "b" }],
      cursor: null,
    });
    expect((await other.definitions.list()).definitions).toHaveLength(1);
  });

  it("takes over a code workflow's name only once no node holds that", async () => {
    const db = await store.newDb();
    const old = await openEngine({
      db,
      workflows: [defineWorkflow({ meta: { name: "d" }, run: () => "code" })],
    });
    const engine = await openEngine({ db });
    const put = () => engine.definitions.put({ id: "d", body: giving("json") });
    await expect(put()).rejects.toMatchObject({ code: "name_in_use" });
    await old.close();
    await put();
    expect(await runToEnd(engine, "d")).toBe("json");
  });

  it("refuses unfit input, a missing subworkflow, and the name of a code workflow", async () => {
    const parent = defineWorkflow({
      meta: { name: "code" },
      run: (wf, input) => wf.child("json", "strict", input),
    });
    const engine = await openEngine({ db: await store.newDb(), workflows: [parent] });
    await engine.definitions.put({
      id: "strict",
      body: { ...giving("${input}"), input_schema: { type: "string" } },
    });
    await engine.definitions.put({ id: "orphan", body: { steps: [calling("nobody")] } });
    await expect(engine.runs.start({ workflow: "strict", input: 1 })).rejects.toMatchObject({
      code: "invalid_input",
    });
    await expect(engine.runs.start({ workflow: "orphan" })).rejects.toThrow('no workflow "nobody"');
    await expect(engine.definitions.put({ id: "code", body: giving(1) })).rejects.toMatchObject({
      code: "name_in_use",
    });
    expect((await engine.runs.list()).runs).toEqual([]);
    expect(await runToEnd(engine, parent, new Date(0))).toBe("1970-01-01T00:00:00.000Z");
  });
});
