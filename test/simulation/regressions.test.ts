// Behaviour that simulation found wanting, each in its smallest form.
import { createEngine, defineWorkflow } from "stepwell";
import { expect, onTestFinished, test } from "vitest";
import { sleep } from "../../src/engine/runtime.ts";
import { full, unavailable } from "../../src/store/errors.ts";
import { MemoryStore } from "../../src/store/sqlite/memory-store.ts";
import { VirtualClock } from "../../src/testing/virtual-clock.ts";

async function open(run) {
  const [clock, db, reported] = [new VirtualClock(), new MemoryStore(), []];
  const workflow = defineWorkflow({ meta: { name: "flow" }, run: (wf) => run(wf, clock) });
  const engine = await createEngine({
    db,
    clock,
    workflows: [workflow],
    onError: (error) => reported.push(error),
  });
  onTestFinished(() => clock.finish(engine.close({ grace: 0 })));
  return { clock, db, reported, runs: engine.runs, poll: () => engine.core.chores.poll() };
}

test("a start that is refused leaves no command behind to report a missing run", async () => {
  const { clock, db, reported, runs } = await open((wf) => wf.sleep("rest", 1));
  const { commit } = db;
  db.commit = () => {
    db.commit = commit;
    return Promise.reject(full(db.label));
  };
  await expect(clock.finish(runs.start({ workflow: "flow", timeout: 5 }))).rejects.toThrow("disk is full");
  await clock.advance(1000);
  expect(reported.filter(({ code }) => code !== "store_full")).toEqual([]);
});

test("a run stays on its node while a nested body that timed out is still running", async () => {
  const { clock, runs } = await open((wf, clock) =>
    wf.do("outer", { retries: { limit: 1, delay: "1m" } }, () =>
      wf.do("inner", { timeout: 10, retries: { limit: 0 } }, () => sleep(clock, 5000)),
    ),
  );
  const { runId } = await runs.start({ workflow: "flow" });
  await clock.advance(4000);
  expect((await runs.get(runId)).run.phase).toBe("working");
  await clock.advance(2000);
  expect((await runs.get(runId)).run.phase).toBe("sleeping");
});

test("a signal that goes by mail arrives once, though the answer to the mail's commit is lost", async () => {
  const { clock, db, runs, poll } = await open((wf, clock) => wf.do("work", () => sleep(clock, 60_000)));
  const { runId } = await runs.start({ workflow: "flow" });
  await clock.advance(10);
  let lost = 0;
  const commit = async (writes) => {
    const landed = await db.commit(writes);
    if (writes[0].records[0]?.space !== "mail" || lost++ > 0) return landed;
    poll();
    throw unavailable(db.label, "cut off");
  };
  const sender = await createEngine({ db: Object.assign(Object.create(db), { commit, close() {} }), clock });
  await clock.finish(sender.runs.signal(runId, { event: "go" }));
  await clock.advance(3000);
  await clock.finish(sender.close());
  const { events } = await runs.journal(runId);
  expect(lost).toBeGreaterThan(0);
  expect(events.filter(({ kind }) => kind === "signal.buffered")).toHaveLength(1);
});

test("code that passes over a finished operation to one that was cancelled is blocked", async () => {
  const [clock, db] = [new VirtualClock(), new MemoryStore()];
  const boot = (sleeps) => {
    const run = async (wf) => {
      if (sleeps) await wf.sleep("removed", 1);
      await wf.waitForEvent("reply", { type: "reply" });
    };
    const workflows = [defineWorkflow({ meta: { name: "flow" }, run })];
    return createEngine({ db: Object.assign(Object.create(db), { close() {} }), clock, workflows });
  };
  const before = await boot(true);
  const { runId } = await before.runs.start({ workflow: "flow" });
  await clock.advance(10);
  await clock.finish(before.close());
  const after = await boot(false);
  await after.runs.cancel(runId, { rollback: true });
  await clock.advance(5000);
  expect((await after.runs.get(runId)).run.phase).toBe("blocked");
  await clock.finish(after.close());
});

test("mail for a node that has gone is cleared", async () => {
  const { clock, db } = await open(() => {});
  await db.commit([{ token: "t", records: [{ space: "mail", key: "node_gone/1", value: "{}", dueAt: 0 }] }]);
  for (let polls = 0; polls < 10; polls++) await clock.advance(500);
  expect(await db.scan({ space: "mail", limit: 1 })).toEqual([]);
});
