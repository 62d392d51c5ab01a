import { defineWorkflow } from "stepwell";
import { describe, expect, test } from "vitest";
import { journalOf, openEngine, skippingClock, until } from "../support/engine.ts";
import { stores } from "../support/stores.ts";
import { collecting } from "./collector.ts";

const workflow = defineWorkflow({
  meta: { name: "mail" },
  async run(wf, name) {
    await wf.parallel([0, 1], () => wf.do("key", { sensitive: true }, () => "hunter2"));
    return wf.do("greet", () => `Dear ${name}`);
  },
});

describe.each(stores)("spans that are made anew on $name", (store) => {
  test("are those of the trace, retries and forks included, with nothing erased, sensitive or of the subject", async () => {
    const collector = await collecting();
    collector.status = 503;
    const db = await store.newDb();
    const first = await openEngine({ db, workflows: [workflow], onError() {} });
    const [ann, bob] = await first.runs.startMany(
      ["user-ann", "user-bob"].map((subject) => ({ workflow, input: subject, subject })),
    );
    await Promise.all([first.runs.wait(ann.runId), first.runs.wait(bob.runId)]);
    await first.runs.retry(bob.runId, { from: "greet" });
    await first.runs.wait(bob.runId);
    const fork = await first.runs.fork(bob.runId, { from: "greet" });
    await first.runs.wait(fork.runId);
    await first.subjects.erase("user-ann");
    await first.close();

    collector.status = 200;
    const clock = skippingClock();
    const second = await openEngine({ db, clock });
    clock.skip(60_000);
    await until(async () => (await second.core.store.scan({ space: "outbox", limit: 1 })).length === 0);
    const traces = await Promise.all([bob, fork].map(({ runId }) => second.runs.trace(runId)));
    const ids = (spans) => new Set(spans.map(({ spanId }) => spanId));
    expect(traces.map(({ spans }) => spans.length)).toEqual([7, 2]);
    expect(ids(collector.spans)).toEqual(ids(traces.flatMap(({ spans }) => spans)));
    expect(JSON.stringify(collector.spans)).not.toMatch(/hunter2|user-ann|user-bob/);
    expect(JSON.stringify(await journalOf(second, fork.runId))).not.toContain("hunter2");
  });
});
