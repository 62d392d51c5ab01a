import { describe, expect, test } from "vitest";
import { openServer } from "../server/support.ts";
import { stores } from "../support/stores.ts";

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
});
