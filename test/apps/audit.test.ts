import { expect, test } from "vitest";
import { openHost } from "./support.ts";

test("the audit log names who answered a flow's run, by its key or through the app, and who was refused", async () => {
  const host = await openHost();
  await host.deploy();
  const { run } = await host.start("one");
  await host.reaches(run, "waiting");
  const send = (as) =>
    host.fetchFrom("https://flows.wirl/runs/one/events/go", { method: "POST", body: "{}" }, { as });
  expect((await host.http("POST", "/flow-runs/one/events", { event: "go" })).status).toBe(403);
  expect((await send(host.admin)).status).toBe(403);
  const dana = await host.signIn("dana@example.test", "admin");
  await dana(host.at());
  expect((await send(dana)).status).toBe(202);
  const { entries } = (await host.http("GET", `/audit?action=send_flow_event&target=${run}`)).body;
  expect(entries).toMatchObject([
    { who: { via: "visitor", email: "dana@example.test" }, outcome: "allowed" },
    { who: { via: "key" }, outcome: "person_only" },
    { who: { via: "key" }, outcome: "person_only" },
  ]);
});
