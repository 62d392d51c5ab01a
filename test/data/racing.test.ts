// What else happens to a tree while it is being removed.
import { defineWorkflow } from "stepwell";
import { describe, expect, test, vi } from "vitest";
import { dispatch } from "../../src/engine/dispatch.ts";
import { latch, openEngine, skippingClock, until } from "../support/engine.ts";
import { stores } from "../support/stores.ts";

const kid = defineWorkflow({ meta: { name: "kid" }, run: (wf) => wf.do("charge", () => 1) });
const parent = defineWorkflow({
  meta: { name: "parent" },
  async run(wf) {
    await wf.parallel([0, 1], () => wf.child("kid", kid));
    await wf.waitForEvent("go", { type: "go" });
  },
});

const listed = async (engine, filter = {}) => (await engine.runs.list(filter)).runs;

/** Holds the first write that `matches` until `open` is called. `reached` resolves when it comes. */
function hold({ core: { committer } }, matches) {
  const [reached, gate] = [latch(), latch()];
  const write = committer.write.bind(committer);
  let held = false;
  vi.spyOn(committer, "write").mockImplementation(async (records, run) => {
    if (!held && matches(records, run)) {
      held = true;
      reached.open();
      await gate.opened;
    }
    return write(records, run);
  });
  return { reached: reached.opened, open: gate.open };
}

describe.each(stores)("removal on $name", (store) => {
  async function endedTree(options = {}) {
    const db = await store.newDb();
    const engine = await openEngine({ db, workflows: [parent], ...options });
    const { runId } = await engine.runs.start({ workflow: parent, subject: "ann" });
    await until(async () => (await listed(engine, { status: "succeeded" })).length === 2);
    await engine.runs.cancel(runId);
    await engine.runs.wait(runId).catch(() => {});
    return { engine, runId };
  }

  test("a retry that comes once children are going finds no run, and never part of a tree", async () => {
    const { engine, runId } = await endedTree();
    const removal = hold(engine, (_, run) => run?.remove);
    const erasing = engine.subjects.erase("ann");
    await removal.reached;
    const commits = vi.spyOn(engine.core.store, "commit");
    const retrying = engine.runs.retry(runId).catch((error) => error.code);
    await until(() => commits.mock.calls.flat(2).some(({ run }) => run?.text?.includes("retried")));
    removal.open();
    expect(await erasing).toMatchObject({ runsErased: 3, runsInFlight: 0 });
    expect(await retrying).toBe("run_not_found");
    expect(await engine.core.store.scan({ space: "removal", limit: 1 })).toEqual([]);
  });

  test("a tree that is retried after it was read stays whole", async () => {
    const { engine, runId } = await endedTree();
    const removal = hold(engine, (records, run) => run?.remove || records[0]?.space === "removal");
    const erasing = engine.subjects.erase("ann");
    await removal.reached;
    await engine.runs.retry(runId);
    removal.open();
    expect(await erasing).toMatchObject({ runsErased: 0, runsInFlight: 1 });
    expect(await listed(engine)).toHaveLength(3);
    await engine.runs.cancel(runId);
    expect((await engine.runs.retry(runId)).status).toBe("running");
  });

  test("a removal that stops after the children is finished by any node", async () => {
    const clock = skippingClock();
    const { engine, runId } = await endedTree({ clock });
    const removal = hold(engine, (_, run) => run?.remove && run.runId === runId);
    void engine.subjects.erase("ann");
    await removal.reached;
    clock.skip(20_000);
    await until(async () => (await listed(engine)).length === 0);
  });

  test("a span that arrives while its run is being erased goes too", async () => {
    const { engine, runId } = await endedTree();
    const removal = hold(engine, (_, run) => run?.remove && run.runId === runId);
    const erasing = engine.subjects.erase("ann");
    await removal.reached;
    await dispatch(engine.core, runId, "keepSpan", { spanId: "1", kind: "user", name: "Ann", startedAt: 1 });
    removal.open();
    await erasing;
    expect(await engine.core.store.scan({ space: "run-data", limit: 1 })).toEqual([]);
  });
});
