import { defineWorkflow } from "stepwell";
import { expect, test } from "vitest";
import { openServer } from "../server/support.ts";
import { sqlite } from "../support/stores.ts";
import { bearer, overHttp } from "./support.ts";

const many = defineWorkflow({
  meta: { name: "many" },
  run: (wf) => wf.parallel([...Array(30).keys()], (n) => wf.do("item", () => n)),
});

test("a model is shown a run's last attempts and a brief list, unless it asks for more", async () => {
  const server = await openServer(sqlite, { workflows: [many] });
  const { call } = await overHttp(server.url, bearer(server));
  const input = "x".repeat(5000);
  const { run_id: run } = await call("start_run", { workflow: "many", input, wait_ms: 60_000 });
  expect(await call("show_run", { run })).toMatchObject({ attempts: { length: 20 }, more_attempts: true });
  expect((await call("show_run", { run, limit: 30 })).attempts).toHaveLength(30);
  expect((await call("list_runs")).runs).toMatchObject([{ input: "[large]" }]);
  expect((await call("list_runs", { brief: false })).runs).toMatchObject([{ input }]);
});
