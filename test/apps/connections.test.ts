import { expect, test, vi } from "vitest";
import { allApps } from "../../src/apps/records.ts";
import { skippingClock, until } from "../support/engine.ts";
import { sqlite } from "../support/stores.ts";
import { openHost, standIn } from "./support.ts";

// Here, every https origin is the test's own server, which is told the origin in a header.
const internet = vi.hoisted(() => ({ url: "" }));
vi.mock("../../src/flows/post.ts", async (original) => {
  const real = await original();
  const reroute = (dispatch) => (options, handler) => {
    const headers = { ...options.headers, "meant-for": String(options.origin) };
    return dispatch({ ...options, origin: internet.url, headers }, handler);
  };
  return { ...real, patientAgent: () => real.patientAgent().compose(reroute) };
});

const connections = [
  { slug: "pay", hosts: ["pay.test"] },
  { slug: "model", hosts: ["model.test"], kind: "http_header" },
  { slug: "mock", hosts: ["mock.test"] },
];

test("a key goes to its declared hosts alone, and is never stored or shown in the clear", async () => {
  const vendor = await standIn(({ url }, response) => {
    const to = new URL(url, "http://x").searchParams.get("to");
    response.writeHead(to ? 307 : 200, to ? { location: to } : {}).end("ok");
  });
  internet.url = vendor.url;
  const { deploy, http, fetchFrom, engine } = await openHost(sqlite, {
    standIns: { "mock.test": vendor.url },
  });
  await deploy({ connections });
  expect((await fetchFrom("https://pay.test/")).json().error).toBe("connection_key_missing");
  const give = async (slug, body) => (await http("POST", `/apps/probe/connections/${slug}`, body)).body;
  expect((await give("model", { secret: "k" })).message).toContain("http_header");
  expect((await give("pay", { secret: "a\r\nb: c" })).error).toBe("invalid_argument");
  expect((await give("none", { secret: "k" })).error).toBe("connection_not_found");
  await give("pay", { secret: "pay-secret" });
  await give("mock", { secret: "mock-secret" });
  const view = await give("model", { secret: "model-secret", header: "X-Api-Key" });
  expect(JSON.stringify([view, await allApps(engine.core)])).not.toContain("-secret");

  const hops = async (url, init = undefined) => {
    vendor.seen.length = 0;
    await fetchFrom(url, init);
    return vendor.seen.map(({ headers }) => [
      headers["meant-for"],
      headers.authorization ?? headers["x-api-key"],
    ]);
  };
  const paid = ["https://pay.test", "Bearer pay-secret"];
  const headers = { "x-wirl-run": "r", "x-wirl-origin": "https://other.test", "idempotency-key": "op-1" };
  expect(await hops("https://pay.test/a?b=1", { method: "POST", body: "é", headers })).toEqual([paid]);
  expect(vendor.seen[0]).toMatchObject({ url: "/a?b=1", body: "é", headers: { "idempotency-key": "op-1" } });
  expect(Object.keys(vendor.seen[0].headers).join()).not.toContain("wirl");
  expect(await hops("https://pay.test/?to=/next")).toEqual([paid, paid]);
  expect(await hops("https://model.test/?to=https://pay.test/")).toEqual([
    ["https://model.test", "model-secret"],
    ["https://pay.test", undefined],
  ]);
  for (const origin of ["http://pay.test", "https://pay.test:8443", "https://eu.pay.test"])
    expect(await hops(origin)).toEqual([[origin, undefined]]);
  expect(await hops("https://mock.test/")).toEqual([[vendor.url, undefined]]);
  expect(
    (await fetchFrom("https://other.test/?to=https://flows.wirl/flows/job", { method: "POST" })).status,
  ).toBe(599);

  await http("DELETE", "/apps/probe/connections/model");
  expect(await hops("https://model.test/")).toEqual([]);
  const moved = await deploy({ connections: [{ slug: "pay", hosts: ["other.test"] }] });
  expect([moved.app.connections[0].has_key, await hops("https://other.test/")]).toEqual([false, []]);
});

test("a stream passes through as it comes, and one that is cut is seen to be", async () => {
  let held = null;
  const vendor = await standIn(({ url }, response) => {
    if (url === "/cut") return held.destroy() && response.end();
    held = response.writeHead(200, { "content-type": "text/event-stream" });
    held.write("first");
  });
  internet.url = vendor.url;
  const { deploy, admin, at } = await openHost();
  const source = `export default { async fetch() {
    const reader = (await fetch("https://model.test/")).body.getReader();
    const first = new TextDecoder().decode((await reader.read()).value);
    await fetch("https://model.test/cut");
    return Response.json([first, await reader.read().then(() => "ended", () => "cut")]);
  } };`;
  await deploy({}, { source });
  expect((await admin(at())).json()).toEqual(["first", "cut"]);
});

test("a vendor has 60 seconds to answer whole, and 13 minutes more for a stream that has begun", async () => {
  const vendor = await standIn(({ url }, response) => {
    response
      .writeHead(200, { "content-type": url === "/stream" ? "text/event-stream" : "text/plain" })
      .write("a");
  });
  internet.url = vendor.url;
  const clock = skippingClock();
  const { deploy, admin, at } = await openHost(sqlite, { clock, standIns: { "mock.test": vendor.url } });
  const source = `const seen = {};
  export default { async fetch(request) {
    const path = new URL(request.url).pathname;
    if (path === "/") return Response.json(seen);
    const answer = await fetch("https://mock.test" + path);
    seen[path] = "open";
    answer.text().catch(() => { seen[path] = "cut"; });
    return new Response();
  } };`;
  await deploy({ connections }, { source });
  for (const path of ["/whole", "/stream"]) await admin(at() + path);
  const seen = async () => (await admin(at())).json();
  expect(await seen()).toEqual({ "/whole": "open", "/stream": "open" });
  clock.skip(60_000);
  await until(async () => (await seen())["/whole"] === "cut");
  clock.skip(10 * 60_000);
  expect((await seen())["/stream"]).toBe("open");
  clock.skip(2 * 60_000);
  await until(async () => (await seen())["/stream"] === "cut");
});
