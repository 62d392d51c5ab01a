import { describe, expect, it } from "vitest";
import { allNodes, renderMermaid, renderSvg, renderText } from "../../src/diagram/browser.ts";
import { never, onVirtualTime, RAVI, stall } from "./support.ts";

const wait = { event: "paid", timeout: "3d", otherwise: "expire" };

describe("seeing runs", () => {
  it("reads a run as unknown while the store cannot be asked, and as it is afterwards", async () => {
    const { start, runs, engine, pass } = await onVirtualTime(() => ({ next: "ship", wait }));
    const run = await start();
    const back = stall(engine.core.store, "journals");
    const reading = runs.read(run);
    await pass("5s");
    expect(await reading).toMatchObject({ status: "unknown", waiting: null, output: null, error: null });
    back();
    expect((await runs.read(run)).status).toBe("waiting");
  });

  it("lists them newest first, narrowed by status", async () => {
    const { start, runs } = await onVirtualTime(({ input, step }) => input ?? (step === "start" && never()));
    const inputs = {
      done: { done: true },
      failed: { fail: "no" },
      sleeping: { next: "a", sleep: "1d" },
      waiting: { next: "a", wait },
      running: null,
    };
    const ids = [];
    for (const input of Object.values(inputs)) ids.unshift(await start({ input }));
    ids.unshift(await start({ input: inputs.done }, { name: "other" }));
    expect((await runs.list(["order", "other"])).map(({ run }) => run)).toEqual(ids);
    expect((await runs.list(["order", "other"], { limit: 2 })).map(({ run }) => run)).toEqual(
      ids.slice(0, 2),
    );
    for (const status of Object.keys(inputs))
      expect(await runs.list(["order"], { status })).toMatchObject([{ status }]);
    await expect(runs.list(["order"], { status: "paused" })).rejects.toThrow("Give one of: starting");
  });

  it("gives what a run's steps printed in the last hour, or since when asked", async () => {
    const { start, runs, pass } = await onVirtualTime(({ n, input }, call) => {
      call.log(`${input} at ${n}`);
      return n ? { done: true } : { next: "ship", sleep: "2h" };
    });
    const [run] = [await start({ input: "one" }), await start({ input: "two" })];
    await pass("150m");
    expect(await runs.logs(run)).toMatchObject([{ n: 1, step: "ship", message: "one at 1" }]);
    expect((await runs.logs(run, { since: "7d" })).map(({ message }) => message)).toEqual([
      "one at 0",
      "one at 1",
    ]);
  });

  it("keeps 1,000 lines of a try, and says that there were more", async () => {
    const { start, runs } = await onVirtualTime((_, call) => {
      for (let line = 0; line < 1500; line++) call.log(`line ${line}`);
      return { done: true };
    });
    const lines = await runs.logs(await start());
    expect(lines.slice(999).map(({ message }) => message)).toEqual([
      "line 999",
      expect.stringMatching("not kept"),
    ]);
  });
});

describe("a flow's diagram", () => {
  it("has each step that its runs took once, with their waits, branches and loops", async () => {
    const { app, start, runs, pass } = await onVirtualTime(({ step, input, n }) => {
      if (step === "start") return input ? { next: "ship", wait } : { next: "ship" };
      return step === "ship" && n < 3
        ? { next: "ship", sleep: "1h" }
        : step === "ship"
          ? { done: true }
          : { fail: "unpaid" };
    });
    await runs.send(await start({ input: true }), "paid", {}, RAVI);
    await start({ input: true });
    await start();
    await pass("4d");
    const graph = await runs.graph(app.spec);
    const nodes = [...allNodes(graph)];
    const names = (type) => nodes.filter((node) => node.type === type).map((node) => node.name ?? node.label);
    expect(names("step_do")).toEqual(["start", "ship", "expire"]);
    expect([names("step_wait_for_event"), names("loop"), names("continue")]).toEqual([
      ["paid"],
      ["ship"],
      ["ship", "ship"],
    ]);
    const choices = nodes.filter(({ type }) => type === "if");
    expect(choices.map(({ branches }) => branches.map(({ condition }) => condition))).toEqual([
      ["answers paid → ship", null],
      ["paid is sent", null],
      ["answers later → ship", null],
    ]);
    expect(new Set(nodes.map(({ id }) => id)).size).toBe(nodes.length);
    for (const render of [renderText, renderMermaid, renderSvg]) expect(render(graph)).toMatch("expire");
  });

  it("is only its start before any run, and is bounded when every step has a new name", async () => {
    const { app, start, runs } = await onVirtualTime(({ n }) =>
      n < 300 ? { next: `page-${n}` } : { done: true },
    );
    expect((await runs.graph(app.spec)).nodes).toMatchObject([{ type: "step_do", name: "start" }]);
    await start();
    expect((await runs.graph(app.spec)).nodes).toHaveLength(201);
  });
});
