import { defineWorkflow } from "stepwell";
import { describe, expect, test } from "vitest";
import { query } from "../../scripts/postgres.js";
import { journalOf, openEngine, untilPhase } from "../support/engine.ts";
import { hasPgBouncer, pgBouncer, schemaOf } from "../support/postgres.ts";
import { hasPostgres, postgres, stores } from "../support/stores.ts";

const times = (count, make) => Promise.all(Array.from({ length: count }, (_, index) => make(index)));

function waiter(bodies = []) {
  return defineWorkflow({
    meta: { name: "waiter" },
    async run(wf, n) {
      const { payload } = await wf.waitForEvent("go", { type: "go", key: `${n}` });
      await wf.do("act", () => bodies.push(n));
      return payload;
    },
  });
}

const numbers = (count) => Array.from({ length: count }, (_, n) => n);

test.each(stores)(
  "a run that two nodes wake together schedules its step once, on $name",
  async ({ newDb }) => {
    const [db, bodies] = [await newDb(), []];
    const workflow = defineWorkflow({
      meta: { name: "twice-woken" },
      async run(wf, n) {
        await wf.waitForEvent("go", { type: "go" });
        await wf.do("act", () => bodies.push(n));
        await wf.waitForEvent("again", { type: "go" });
      },
    });
    const nodes = await times(2, () => openEngine({ db, workflows: [workflow] }));
    await times(200, async (n) => {
      const { runId } = await nodes[n % 2].runs.start({ workflow, input: n });
      await Promise.all(nodes.map(({ runs }) => runs.signal(runId, { event: "go" })));
      await nodes[0].runs.wait(runId);
      const journal = await journalOf(nodes[1], runId);
      expect(journal.map(({ seq }) => seq)).toEqual(numbers(journal.length));
      expect(journal.filter(({ kind }) => kind === "step.started")).toHaveLength(1);
    });
    expect(bodies.sort((a, b) => a - b)).toEqual(numbers(200));
  },
);

describe.runIf(hasPostgres)("nodes on Postgres", () => {
  test("an event sent while its wait is opening wakes the run once", async () => {
    const [db, bodies] = [await postgres.newDb(), []];
    const [node, sender] = [await openEngine({ db, workflows: [waiter(bodies)] }), await openEngine({ db })];
    await times(100, async (lane) => {
      for (let n = lane; n < 1000; n += 100) {
        const event = { event: "go", payload: n };
        const published = n % 2 === 0 && sender.events.publish({ ...event, key: `${n}` });
        const { runId } = await node.runs.start({ workflow: "waiter", input: n });
        await (published || sender.runs.signal(runId, event));
        expect(await node.runs.wait(runId)).toBe(n);
      }
    });
    expect(bodies.sort((a, b) => a - b)).toEqual(numbers(1000));
  }, 120_000);

  test("a node claims only the versions that it holds, and hands over as it closes", async () => {
    const db = await postgres.newDb();
    const on = (name, version, body = () => name) => {
      const workflow = defineWorkflow({ meta: { name: "job", version }, run: (wf) => wf.do("where", body) });
      return openEngine({ db, workflows: [workflow], lease: "1h" });
    };
    const [stuck, newer] = [await on("stuck", 1, () => new Promise(() => {})), await on("newer", 2)];
    const start = async (version) => (await newer.runs.start({ workflow: "job", version })).runId;
    const old = await start(1);
    expect(await newer.runs.wait(await start(2))).toBe("newer");
    await untilPhase(newer, old, "working");
    await on("heir", 1);
    await stuck.close({ grace: 0 });
    expect(await newer.runs.wait(old)).toBe("heir");
  });

  test.runIf(hasPgBouncer)(
    "behind PgBouncer, three nodes migrate once, leave nothing on a session and pass signals",
    async () => {
      const direct = await postgres.newDb();
      const db = `${await pgBouncer(direct)}&application_name=${schemaOf(direct)}`;
      const nodes = await times(3, () => openEngine({ db, workflows: [waiter()] }));
      await times(30, async (n) => {
        const { runId } = await nodes[n % 3].runs.start({ workflow: "waiter", input: n });
        await nodes[(n + 1) % 3].runs.signal(runId, { event: "go", payload: n });
        expect(await nodes[(n + 2) % 3].runs.wait(runId)).toBe(n);
      });
      await Promise.all(nodes.map((node) => node.close()));
      expect(await query(direct, `select format from ${schemaOf(direct)}.stepwell_format`)).toEqual([
        { format: 1 },
      ]);
      const left = `select (select count(*) from pg_listening_channels()) + (select count(*) from pg_prepared_statements)
      + (select count(*) from pg_locks where locktype = 'advisory' and pid = pg_backend_pid()) as count, pg_sleep(0.05)`;
      for (const [{ count }] of await times(6, () => query(db, left))) expect(count).toBe("0");
    },
  );
});
