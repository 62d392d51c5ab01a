import { expect, test } from "vitest";
import { openHost, visitor } from "./support.ts";

const emailIn = ({ json }) => json().headers["x-wirl-user-email"];

test("an app is private until it is shared, org-wide or public, and a preview is never public", async () => {
  const { deploy, http, at, signIn, as } = await openHost();
  await deploy();
  await deploy({}, { preview: "try" });
  const visitors = [
    visitor(),
    await signIn("admin@example.test", "admin"),
    await signIn("shared@example.test", "approver"),
    await signIn("colleague@example.test"),
    await signIn("outsider@example.test", "admin", "other"),
    visitor({ authorization: `Bearer ${(await as("admin", "other")).apiKey}` }),
  ];
  const statuses = async (change, scope = undefined) => {
    await http("POST", "/apps/probe/share", change);
    return (await Promise.all(visitors.map((visit) => visit(at(scope))))).map(({ status }) => status);
  };
  expect(await statuses({})).toEqual([401, 200, 403, 403, 403, 403]);
  expect(await statuses({ add: ["Shared@example.test"] })).toEqual([401, 200, 200, 403, 403, 403]);
  expect(await statuses({ remove: ["shared@example.test"] })).toEqual([401, 200, 403, 403, 403, 403]);
  expect(await statuses({ visibility: "org" })).toEqual([401, 200, 200, 200, 403, 403]);
  expect(await statuses({ visibility: "public" })).toEqual([200, 200, 200, 200, 200, 200]);
  expect(await statuses({}, "try--probe")).toEqual([401, 200, 200, 200, 403, 403]);
});

test("the app is told who is visiting, and nothing that a request claims", async () => {
  const { deploy, http, at, signIn, admin, url, start, reaches, fetchFrom } = await openHost();
  await deploy({ public_paths: ["/hooks/*"] });
  const lead = await signIn("zoë@example.test", "admin");
  expect((await lead(`${at()}/page?a=1`)).json().url).toBe(`${at()}/page?a=1`);
  const claims = {
    "x-wirl-user-email": "x@y.test",
    "x-wirl-flow": "job",
    "x-wirl-run": "r",
    cookie: "own=1",
  };
  const { headers } = (await lead(at(), { headers: claims })).json();
  expect(headers).toMatchObject({
    ...{ "x-wirl-user-email": "zo%C3%AB%40example.test", "x-wirl-org": "default", cookie: "own=1" },
  });
  expect(Object.keys(headers).filter((name) => /^x-wirl-(?!user-|org|app-id)/.test(name))).toEqual([]);
  const plain = (await (await signIn("ada@example.test", "admin"))(at())).json().headers;
  expect([plain["x-wirl-user-email"], plain["x-wirl-user-name"]]).toEqual([
    "ada@example.test",
    "ada%40example.test",
  ]);
  expect((await admin(at())).json().headers.authorization).toBeUndefined();

  const stranger = visitor({ authorization: "Bearer the-vendor's-own" });
  const hook = await stranger(`${at()}/hooks/in`, { method: "POST", headers: claims });
  expect([emailIn(hook), hook.json().headers.authorization]).toEqual(["", "Bearer the-vendor's-own"]);
  for (const path of ["/hooks", "/hooks/../admin", "/hooks/%2e%2e/admin", "/hooks/..%2fadmin"])
    expect((await stranger(at(), { path })).status, path).toBe(401);
  for (const path of ["/__wirl/flow/job", "//__wirl/x", "/a/../__wirl/x", "/%5f_wirl%2Fx", "/__WIRL"])
    expect((await admin(at(), { path, method: "POST" })).status, path).toBe(404);
  expect((await lead(`${at()}/v1/api/me`)).json().VERSION).toBe("one");

  expect((await admin(`${at()}/?do=cookies`)).headers).toMatchObject({
    ...{ "set-cookie": "a=1; Path=/", "referrer-policy": "same-origin", "x-frame-options": "SAMEORIGIN" },
  });

  await start("k");
  await reaches("k", "waiting");
  const forged = { body: JSON.stringify({ from: { email: "x@y.test" } }), headers: { "x-wirl-ticket": "x" } };
  await fetchFrom("https://flows.wirl/runs/k/events/go", { method: "POST", ...forged }, { as: lead });
  expect((await reaches("k", "done")).output.event.from).toEqual({
    ...{ via: "visitor", userId: expect.any(String), email: "zoë@example.test", session: true },
  });

  const elsewhere = [
    { "sec-fetch-site": "same-site" },
    { origin: at("sibling") },
    { origin: "null" },
    { origin: "null", "sec-fetch-site": "same-origin" },
  ];
  const post = (headers) => lead(at(), { method: "POST", headers, follow: false });
  for (const headers of elsewhere) expect((await post(headers)).status).toBe(303);
  await http("POST", "/apps/probe/share", { visibility: "public" });
  for (const headers of elsewhere) expect(emailIn(await post(headers))).toBe("");
  expect(emailIn(await post({ origin: at(), "sec-fetch-site": "same-origin" }))).not.toBe("");

  await lead(`${url}/auth/sign-out`, { method: "POST" });
  expect(emailIn(await lead(at()))).toBe("");
});

test("a sign-in crosses once, only in the browser that began it, and stays on the app's origin", async () => {
  const { deploy, at, signIn } = await openHost();
  await deploy();
  const lead = await signIn("lead@example.test", "admin");
  const hop = async (address) => (await lead(address, { follow: false })).headers.location;
  const entry = await hop(await hop(`${at()}/__stepwell/sign-in?next=@elsewhere.localhost`));
  expect((await visitor()(entry)).status).toBe(400);
  expect(await hop(entry)).toBe(`${at()}/`);
  expect((await lead(entry)).status).toBe(400);
});
