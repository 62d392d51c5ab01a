import { expect, it } from "vitest";
import { sqlite } from "../support/stores.ts";
import { deploy, flow, range } from "./app.ts";

it("ends a page of large runs early, and its cursor leads to the rest", async () => {
  const app = await deploy(
    sqlite,
    flow(() => {}),
  );
  const input = "x".repeat(12 << 20);
  for (const _ of range(8)) await (await app.start(input)).result();
  const first = await app.runs.list();
  const second = await app.runs.list({ cursor: first.cursor });
  expect([first.runs.length, second.runs.length, second.cursor]).toEqual([6, 2, null]);
});
