import { describe, expect, it } from "vitest";
import { stores } from "../support/stores.ts";
import { begin, deploy, fail, flow, mark, range, refusal, wait } from "./app.ts";

describe.each(stores)("changed code on $name", (store) => {
  const original = (effects, more = {}) =>
    flow(async (wf, hold = true) => {
      await mark(wf, effects, "reserve");
      await mark(wf, effects, "charge");
      if (hold) await wait(wf, "go");
      return "done";
    }, more);

  it("pins a run to its version, and starts new runs on the highest", async () => {
    const versioned = (version) => flow((wf) => wait(wf, "go").then(() => version), { version });
    const run = await begin(store, versioned(1));
    await run.app.restart([versioned(1), versioned(2)]);
    const runs = [run, await run.app.start(), await run.app.start(undefined, { version: 1 })];
    expect(await Promise.all(runs.map((each) => each.signal("go").then(each.result)))).toEqual([1, 2, 1]);
    await expect(run.app.start(undefined, { version: 3 })).rejects.toEqual(
      refusal("unknown_workflow", /version 3/),
    );
  });

  it("resumes after 25 compatible deploys: refactors, new config, and steps added ahead", async () => {
    const effects = [];
    const run = await begin(store, original(effects));
    await run.waitsAt("go");
    for (const build of range(25)) {
      await run.app.restart(
        flow(async (wf) => {
          for (const name of ["reserve", "charge"])
            await wf.do(name, { timeout: 1000 + build }, () => effects.push("again"));
          wf.log("a new line");
          await wait(wf, "go");
          return mark(wf, effects, `added in ${build}`);
        }),
      );
    }
    await run.signal("go");
    expect(await run.result()).toBe("added in 24");
    expect(effects).toEqual(["reserve", "charge", "added in 24"]);
  }, 120_000);

  const undo = (effects) => ({ rollback: () => effects.push("undo") });
  const changes = {
    "renames a step": [(wf, effects) => mark(wf, effects, "bill"), /"charge".*asks for "bill" instead/],
    "removes a step": [(wf) => wait(wf, "go"), /"charge".*no longer asks/],
    "inserts a step": [
      (wf, effects) => mark(wf, effects, "new").then(() => mark(wf, effects, "charge")),
      /"charge".*"new"/,
    ],
    "turns a step into a sleep": [(wf) => wf.sleep("charge", 1), /step "charge"/],
    "returns early": [() => "early", /"charge".*returns without it/],
    "throws early": [() => fail(), /"charge".*throws "boom"/],
    "continues as new early": [(wf) => wf.continueAsNew(), /"charge".*continues as new/],
  };

  it.each(Object.keys(changes))(
    "blocks a run when new code %s, and resumes it when the old is back",
    async (change) => {
      const [rest, reason] = changes[change];
      const effects = [];
      const run = await begin(store, original(effects));
      await run.waitsAt("go");
      await run.app.restart(
        flow(async (wf) => {
          await wf.do("reserve", () => effects.push("again"), undo(effects));
          return rest(wf, effects);
        }),
      );
      await run.signal("go");
      await run.reaches("blocked");
      expect(await run.why()).toMatch(reason);
      await run.app.restart(original(effects));
      expect(await run.result()).toBe("done");
      expect(effects).toEqual(["reserve", "charge"]);
    },
  );

  it("frees a blocked run's slot, and resumes it on a node that was up all along", async () => {
    const limited = { concurrency: { limit: 1, hold: true } };
    const effects = [];
    const run = await begin(store, original(effects, limited));
    await run.waitsAt("go");
    const old = run.app.engine;
    run.app.engine = await run.app.join(flow(() => "new", limited));
    await old.close();
    await run.signal("go");
    await run.reaches("blocked");
    expect(await (await run.app.start(false)).result()).toBe("new");
    await run.app.join(original(effects, limited));
    expect(await run.result()).toBe("done");
  });

  it("lets a blocked run be cancelled", async () => {
    const run = await begin(store, original([]));
    await run.waitsAt("go");
    await run.app.restart(flow(() => "new"));
    await run.signal("go");
    await run.reaches("blocked");
    expect((await run.app.runs.cancel(run.id)).status).toBe("cancelled");
  });

  it("lets the inside of a finished step change freely", async () => {
    const effects = [];
    const nesting = (inner) =>
      flow(async (wf) => [await wf.do("outer", () => mark(wf, effects, inner)), (await wait(wf, "go")).type]);
    const run = await begin(store, nesting("old"));
    await run.waitsAt("go");
    await run.app.restart(nesting("new"));
    await run.signal("go");
    expect(await run.result()).toEqual(["old", "go"]);
    expect(effects).toEqual(["old"]);
  });

  it("sends old runs one way at wf.patched and the rest the other, through every replay", async () => {
    const code = (choose) =>
      flow(async (wf) => {
        await wait(wf, "first");
        const result = await wf.do(choose(wf) ? "new" : "old", () => choose(wf));
        await wait(wf, "second");
        await wait(wf, "third");
        return [result, choose(wf)];
      });
    const app = await deploy(
      store,
      code(() => false),
      { maxCachedRuns: 0 },
    );
    const [past, before] = [await app.start(), await app.start()];
    await past.signal("first");
    await past.waitsAt("second");
    await before.waitsAt("first");
    await app.restart(code((wf) => wf.patched("p")));
    const runs = [past, before, await app.start()];
    for (const run of runs.slice(1)) await run.signal("first");
    for (const event of ["second", "third"])
      for (const run of runs) await run.waitsAt(event).then(() => run.signal(event));
    expect(await Promise.all(runs.map((run) => run.result()))).toEqual([
      [false, false],
      [true, true],
      [true, true],
    ]);
  });

  it("answers wf.patched afresh in a new segment", async () => {
    const code = (choose) =>
      flow(async (wf, seen = []) => {
        const next = [...seen, choose(wf)];
        if (seen.length > 0) return next;
        await wait(wf, "go");
        return wf.continueAsNew(next);
      });
    const run = await begin(
      store,
      code(() => false),
    );
    await run.waitsAt("go");
    await run.app.restart(code((wf) => wf.patched("p")));
    await run.signal("go");
    expect(await run.result()).toEqual([false, true]);
  });
});
