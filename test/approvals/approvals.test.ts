import { defineWorkflow } from "stepwell";
import { describe, expect, test } from "vitest";
import { z } from "zod";
import { openEngine, runToEnd, until, untilPhase } from "../support/engine.ts";
import { stores } from "../support/stores.ts";

const ask = defineWorkflow({
  meta: { name: "ask" },
  run: (wf, { amount, ...options }) =>
    wf.approval("sign-off", {
      ...options,
      schema: amount ? z.object({ cents: z.number().default(5) }) : undefined,
    }),
});
const person = (email, role) => ({ via: "person", email, role });
const APPROVE = { decision: "approved" };

describe.each(stores)("approvals on $name", (store) => {
  async function asked(input) {
    const engine = await openEngine({ db: await store.newDb(), workflows: [ask] });
    const { runId } = await engine.runs.start({ workflow: ask, input });
    await untilPhase(engine, runId, "waiting");
    const [approval] = (await engine.approvals.list()).approvals;
    const as = (from, project = "default") => engine.project(project, from).approvals;
    return { engine, runId, approval, as, id: approval.approvalId };
  }

  test("the run hears who decided, and the request leaves the inbox", async () => {
    const { engine, runId, approval, as, id } = await asked({
      approvers: ["Lead@example.test"],
      details: { at: new Date(5) },
    });
    expect(approval).toMatchObject({
      runId,
      kind: "approval",
      name: "sign-off",
      details: { at: new Date(5) },
      expiresAt: null,
    });
    await as(person("lead@example.test", "approver")).decide(id, {
      decision: "rejected",
      note: "too much",
      by: "other@example.test",
    });
    expect(await engine.runs.wait(runId)).toEqual({
      decision: "rejected",
      by: "lead@example.test",
      note: "too much",
    });
    expect((await engine.approvals.list()).approvals).toEqual([]);
  });

  test("no key, signal, stranger, viewer or barred person can answer", async () => {
    const approvers = ["lead@example.test", "asker@example.test"];
    const { engine, runId, as, id } = await asked({ approvers, notBy: ["ASKER@example.test"] });
    const refused = (approvals, code, answer = APPROVE) =>
      expect(approvals.decide(id, answer)).rejects.toMatchObject({ code });
    await refused(engine.approvals, "person_only");
    await refused(as({ via: "key" }), "person_only", { ...APPROVE, by: "lead@example.test" });
    await refused(as(person("admin@example.test", "admin")), "not_allowed");
    await refused(as(person("lead@example.test", "viewer")), "not_allowed");
    await refused(as(person("asker@example.test", "admin")), "not_allowed");
    await refused(as(person("lead@example.test", "admin"), "other"), "not_waiting");
    expect(await engine.runs.signal(runId, { event: "approval", payload: APPROVE })).toEqual({
      outcome: "buffered",
    });
    expect((await engine.runs.get(runId)).run.phase).toBe("waiting");
  });

  test("with no approvers named it is for operators, and an approver does not even see it", async () => {
    const { as, id } = await asked({});
    const approver = as(person("a@example.test", "approver"));
    expect((await approver.list()).approvals).toEqual([]);
    await expect(approver.decide(id, APPROVE)).rejects.toMatchObject({ code: "not_allowed" });
    expect(await as(person("o@example.test", "operator")).decide(id, APPROVE)).toEqual({
      ...APPROVE,
      by: "o@example.test",
    });
  });

  test("one run's requests are listed only to those who may see them", async () => {
    const { engine, runId, approval, as } = await asked({ approvers: ["a@example.test"] });
    const other = await engine.runs.start({ workflow: ask, input: { approvers: ["a@example.test"] } });
    await untilPhase(engine, other.runId, "waiting");
    const seenBy = async (email, id = runId, project = undefined) =>
      (await as(person(email, "approver"), project).list({ runId: id })).approvals;
    expect(await seenBy("a@example.test")).toEqual([approval]);
    expect(await seenBy("b@example.test")).toEqual([]);
    expect(await seenBy("a@example.test", runId, "elsewhere")).toEqual([]);
    expect(await seenBy("a@example.test", "run_none")).toEqual([]);
  });

  test("one run's requests come in pages, whatever is answered between them", async () => {
    const wide = defineWorkflow({
      meta: { name: "wide" },
      run: (wf) => Promise.all(["a", "b", "c"].map((name) => wf.approval(name))),
    });
    const { approvals, runs } = await openEngine({ db: await store.newDb(), workflows: [wide] });
    const { runId } = await runs.start({ workflow: wide });
    await until(async () => (await approvals.list({ runId })).approvals.length === 3);
    const first = await approvals.list({ runId, limit: 2 });
    await approvals.decide(first.approvals[1].approvalId, { decision: "approved", by: "a@example.test" });
    const second = await approvals.list({ runId, limit: 2, cursor: first.cursor });
    expect([...first.approvals, ...second.approvals].map(({ name }) => name)).toEqual(["a", "b", "c"]);
    expect(second.cursor).toBeNull();
  });

  test("of answers sent together, one counts and the rest are already_sent", async () => {
    const { engine, runId, id } = await asked({});
    const answers = await Promise.allSettled(
      [1, 2, 3, 4].map((n) => engine.approvals.decide(id, { ...APPROVE, by: `${n}@example.test` })),
    );
    const taken = answers.filter(({ status }) => status === "fulfilled");
    expect(answers.flatMap(({ reason }) => reason?.code ?? [])).toEqual(Array(3).fill("already_sent"));
    expect(await engine.runs.wait(runId)).toMatchObject(taken[0].value);
  });

  test("a value that does not fit is refused, and the request stays open", async () => {
    const { engine, runId, id } = await asked({ amount: true });
    const answer = (value) => engine.approvals.decide(id, { ...APPROVE, by: "o@example.test", value });
    await expect(answer({ cents: "ten" })).rejects.toMatchObject({
      code: "invalid_input",
      message: expect.stringContaining("cents"),
    });
    await answer({});
    expect((await engine.runs.wait(runId)).value).toEqual({ cents: 5 });
  });

  test("it expires as data, and an answer after the run moved on is not_waiting", async () => {
    const { engine, runId, id } = await asked({});
    expect(await runToEnd(engine, ask, { timeout: 1 })).toEqual({ decision: "expired", by: null });
    await engine.runs.cancel(runId);
    await expect(engine.approvals.decide(id, { ...APPROVE, by: "o@example.test" })).rejects.toMatchObject({
      code: "not_waiting",
    });
  });
});
