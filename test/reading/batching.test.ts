import { defineWorkflow } from "stepwell";
import { describe, expect, test } from "vitest";
import { openEngine, until, untilPhase } from "../support/engine.ts";
import { stores } from "../support/stores.ts";
import { answersOf, range } from "./support.ts";

const echo = defineWorkflow({ meta: { name: "echo" }, run: (wf, n) => wf.do("echo", () => n) });
const family = defineWorkflow({
  meta: { name: "family" },
  run: (wf, count) => wf.parallel(range(count), (n) => wf.child("child", echo, n)),
});
const ask = defineWorkflow({
  meta: { name: "ask" },
  run: (wf, people) => wf.parallel(people, (to) => wf.approval("sign", { approvers: [to] })),
});
const workflows = [echo, family, ask];
const YES = { decision: "approved", by: "lead@example.test" };

const openRequests = ({ approvals }, count) =>
  until(async () => {
    const page = await approvals.list({ limit: 1000 });
    return page.approvals.length === count && page.approvals;
  });

describe.each(stores)("$name", (store) => {
  test("a trace reads its children together", async () => {
    const engine = await openEngine({ db: await store.newDb(), workflows });
    const { runId } = await engine.runs.start({ workflow: family, input: 100 });
    await engine.runs.wait(runId);
    const reads = await answersOf(engine, "journals", async () => {
      const { spans } = await engine.runs.trace(runId);
      expect(new Set(spans.map((span) => span.runId)).size).toBe(101);
    });
    expect(reads.length).toBeLessThan(20);
  });

  test("an approver's requests are found among others' in a few reads, and by pages", async () => {
    const engine = await openEngine({ db: await store.newDb(), workflows });
    const to = (n) => (n % 40 === 39 ? "rare@example.test" : YES.by);
    await engine.runs.startMany(range(120).map((n) => ({ workflow: ask, input: [to(n)] })));
    const theirs = (await openRequests(engine, 120)).filter(({ approvers }) => approvers[0] !== YES.by);
    const { approvals } = engine.project("default", {
      via: "person",
      email: "rare@example.test",
      role: "approver",
    });
    const reads = await answersOf(engine, "journals", async () => {
      const first = await approvals.list({ limit: 2 });
      const second = await approvals.list({ limit: 2, cursor: first.cursor });
      expect([first.approvals, second.approvals, second.cursor]).toEqual([
        theirs.slice(0, 2),
        theirs.slice(2),
        null,
      ]);
    });
    expect(reads.length).toBeLessThan(20);
  });

  test("deciding a run's many requests does not read it for each", async () => {
    const engine = await openEngine({ db: await store.newDb(), workflows });
    const { runId } = await engine.runs.start({ workflow: ask, input: range(30).map(() => YES.by) });
    const open = await openRequests(engine, 30);
    const reads = await answersOf(engine, "journals", async () => {
      await Promise.all(open.map(({ approvalId }) => engine.approvals.decide(approvalId, YES)));
    });
    expect(reads.flat().length).toBeLessThan(10);
    expect(await engine.runs.wait(runId)).toHaveLength(30);
  });

  test("a node that remembers a request cannot answer the one that a retry elsewhere put in its place", async () => {
    const db = await store.newDb();
    const first = await openEngine({ db, workflows, drive: "started" });
    const second = await openEngine({ db, workflows, drive: "started" });
    const { runId } = await first.runs.start({ workflow: ask, input: [YES.by] });
    const [old] = await openRequests(first, 1);
    await untilPhase(first, runId, "waiting");
    await second.runs.cancel(runId);
    await second.runs.retry(runId);
    const [fresh] = await openRequests(second, 1);
    await expect(first.approvals.decide(old.approvalId, YES)).rejects.toMatchObject({ code: "not_waiting" });
    expect(await openRequests(second, 1)).toEqual([fresh]);
  });
});
