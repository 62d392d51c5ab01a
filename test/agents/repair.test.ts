import { acp } from "stepwell/agents";
import { answer, noAnswer, scripted } from "stepwell/testing";
import { describe, expect, test } from "vitest";
import { openEngine } from "../support/engine.ts";
import { sqlite, stores } from "../support/stores.ts";
import { doing, smallAgent, submit, turnsBy, workflowOf } from "./support.ts";

const USAGE = { model: "house", inputTokens: 1, outputTokens: 1, costUsd: 1 };

const twoTurns = workflowOf(async (wf) => {
  const agent = await wf.agents.open({ key: "a", runtime: "house" });
  const values = [];
  for (const label of ["one", "two"]) {
    const { outcome } = await agent.run({ prompt: label, label });
    if (!outcome.answered) return wf.stop(outcome.kind);
    values.push([outcome.value, outcome.usage.costUsd]);
  }
  return values;
});

describe.each(stores)("repairing a run with turns on $name", (store) => {
  /** Starts a run whose first turn is answered, and whose second gets `second` until `mend` is called. */
  async function begin(second) {
    const asked = [];
    let move = second;
    const script = answer((turn) => {
      asked.push(turn);
      return turn.prompt === "one" ? answer("plum").spending(USAGE) : move.spending(USAGE);
    });
    const agents = { house: scripted(script) };
    const { runs } = await openEngine({ db: await store.newDb(), workflows: [twoTurns], agents });
    const { runId } = await runs.start({ workflow: twoTurns });
    await runs.wait(runId).catch(() => {});
    asked.length = 0;
    move = answer("fig");
    return { runs, runId, asked, costOf: async (id) => (await runs.get(id)).run.costUsd };
  }
  const MENDED = [
    ["plum", 1],
    ["fig", 1],
  ];

  test.each(["silent", "timedOut", "failed"])(
    "a retry asks again only the turn that was %s, and counts each token once",
    async (kind) => {
      const { runs, runId, asked, costOf } = await begin(noAnswer[kind]());
      const before = await costOf(runId);
      await runs.retry(runId);
      expect(await runs.wait(runId)).toEqual(MENDED);
      expect(asked).toMatchObject([{ prompt: "two", nudge: false }]);
      expect(await costOf(runId)).toBe(before + 1);
    },
  );

  test("a fork goes on from the turns that it keeps, and pays only for its own", async () => {
    const { runs, runId, asked, costOf } = await begin(answer("pear"));
    const fork = await runs.fork(runId, { from: "two" });
    expect(await runs.wait(fork.runId)).toEqual(MENDED);
    expect(asked).toMatchObject([{ prompt: "two" }]);
    expect([await costOf(runId), await costOf(fork.runId)]).toEqual([2, 1]);
  });
});

test("a fork's agent gets a new session, and is told only of the turns that were kept", async () => {
  const agent = smallAgent();
  const turn = (label, word) => ({ label, prompt: doing({ first: [["say", word], submit("done")] }) });
  const workflow = turnsBy({ runtime: acp(agent.launch) }, turn("one", "plum"), turn("two", "pear"));
  const { runs } = await openEngine({ db: await sqlite.newDb(), workflows: [workflow] });
  const { runId } = await runs.start({ workflow });
  await runs.wait(runId);
  expect(await runs.wait((await runs.fork(runId, { from: "two" })).runId)).toHaveLength(2);
  const [first, , forked] = agent.logged("sessionId");
  expect(forked.sessionId).not.toBe(first.sessionId);
  expect(forked.text.match(/\[you said\] \w+/g)).toEqual(["[you said] plum"]);
});
