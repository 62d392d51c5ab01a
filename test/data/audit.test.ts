import { describe, expect, test } from "vitest";
import { windowsOf } from "../../src/engine/chores/retention.ts";
import { Audit, readAudit } from "../../src/server/audit.ts";
import { openServer } from "../server/support.ts";
import { openEngine, skippingClock, until } from "../support/engine.ts";
import { stores } from "../support/stores.ts";

const DAY_MS = 86_400_000;

describe.each(stores)("the audit log on $name", (store) => {
  test("it never holds an idempotency key, which may name a person", async () => {
    const { client, http } = await openServer(store);
    const key = "welcome-ann@example.test";
    const { runId } = await client.runs.start({ workflow: "echo", idempotencyKey: key, subject: "ann" });
    await client.runs.wait(key);
    expect((await http("POST", `/runs/${key}/retry`, {})).status).toBe(409);
    await client.subjects.erase("ann");
    expect((await http("GET", `/runs/${key}`)).status).toBe(404);
    const { body } = await http("GET", "/audit");
    expect(JSON.stringify(body)).not.toContain("ann@");
    expect(body.entries.find(({ action }) => action === "retry_run").target).toBe(runId);
  });

  test("retention takes the old entries of every project, and no others", async () => {
    const clock = skippingClock();
    const db = await store.newDb();
    const { core } = await openEngine({ db, clock });
    const audit = new Audit(core);
    const enter = (action) =>
      Promise.all(["a", "b"].map((project) => audit.note(project, action, { via: "key" }, null).saved()));
    const left = async () =>
      [...(await readAudit(core, "a")).entries, ...(await readAudit(core, "b")).entries].map(
        ({ action }) => action,
      );
    await enter("old");
    clock.skip(2 * DAY_MS);
    await enter("new");
    clock.skip(29 * DAY_MS);
    await openEngine({ db, clock, retention: "1d" });
    await until(async () => !(await left()).includes("old"));
    expect(await left()).toEqual(["new", "new"]);
  });
});

test("audit entries outlast every run and 30 days, unless they have a window of their own", () => {
  const rules = [
    "1h",
    { default: 1, projects: { a: "40d" } },
    { workflows: { a: 1 } },
    { default: 1, audit: false },
    { audit: 3 },
  ];
  expect(rules.map((retention) => windowsOf(retention).auditMs)).toEqual([
    30 * DAY_MS,
    40 * DAY_MS,
    Infinity,
    Infinity,
    3,
  ]);
});
