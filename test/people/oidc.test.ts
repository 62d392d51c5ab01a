import { addPerson, createHandler, removePerson } from "stepwell/server";
import { expect, onTestFinished, test, vi } from "vitest";
import { openServer } from "../server/support.ts";
import { sqlite } from "../support/stores.ts";
import { openProvider } from "./provider.ts";
import { browser } from "./support.ts";

const LEAD = "lead@example.test";

async function withProvider(claimsOf = undefined, { trustedDomains = undefined, ...configuration } = {}) {
  const { oidc, ...options } = await openProvider(claimsOf, configuration);
  const server = await openServer(sqlite, { ...options, oidc: { ...oidc, trustedDomains } });
  await addPerson(server.engine, { email: LEAD, role: "operator" });
  return server;
}

/** Goes through the provider's own forms, and gives the address that it sends the browser back to. */
async function logIn(tab, login, next = "/") {
  let address = `/auth/oidc?next=${encodeURIComponent(next)}`;
  while (!address.includes("/auth/oidc/callback")) {
    let response = await tab.open(address);
    if (response.status === 200) {
      const [, prompt] = /name="prompt" value="(\w+)"/.exec(await response.text());
      response = await tab.open(address, {
        method: "POST",
        body: new URLSearchParams({ prompt, login, password: "x" }),
      });
    }
    address = new URL(response.headers.get("location"), response.url).href;
  }
  return address;
}

/** Who the server takes a login to be, or else the page that refuses it. */
async function outcomeOf(url, login) {
  const tab = browser(url);
  const page = await (await tab.open(await logIn(tab, login))).text();
  return (await tab.me()).who?.email ?? page;
}

test("a person signs in at the provider, and comes back only to a page of ours", async () => {
  const { url } = await withProvider();
  const landings = {
    "/runs/run_1?tab=logs": "/runs/run_1?tab=logs",
    "//example.test": "/",
    "/\\example.test": "/",
  };
  for (const [next, landing] of Object.entries(landings)) {
    const tab = browser(url);
    expect(await tab.me()).toMatchObject({ who: null, oidc: true });
    expect((await tab.open(await logIn(tab, "lead", next))).headers.get("location")).toBe(landing);
    expect((await tab.me()).who).toEqual({ via: "person", email: "lead@example.test", role: "operator" });
  }
});

test("a stranger and another browser's answer sign nobody in", async () => {
  const { url } = await withProvider();
  expect(await outcomeOf(url, "stranger")).toContain("has no role here");
  const callback = await logIn(browser(url), "lead");
  const other = browser(url);
  expect((await other.open(callback)).status).toBe(400);
  await other.open("/auth/oidc");
  expect((await other.open(callback)).status).toBe(400);
  expect((await other.me()).who).toBeNull();
});

test("an address is believed when the provider vouches for it, or is silent and its domain is trusted", async () => {
  let claims: Record<string, object>;
  const { url, engine } = await withProvider((_, use) => claims[use] ?? claims.id_token, {
    trustedDomains: ["Staff.test"],
  });
  const [staff, lookalike] = ["ops@staff.test", "ops@notstaff.test"];
  for (const email of [staff, lookalike]) await addPerson(engine, { email, role: "viewer" });
  const [unverified, unsaid] = [/has not verified/, /does not say whether.*xms_edov/];
  for (const [id_token, userinfo, outcome] of [
    [{}, { email: LEAD, email_verified: true }, LEAD],
    [{ email: LEAD }, { email: LEAD, email_verified: "true" }, LEAD],
    [{ email: LEAD, xms_edov: true }, { email: LEAD }, LEAD],
    [{ email: "Ops@STAFF.test" }, undefined, staff],
    [{ email: LEAD }, undefined, unsaid],
    [{ email: lookalike }, undefined, unsaid],
    [{ email: LEAD }, { email_verified: true }, unsaid],
    [
      { email: LEAD },
      { email: "other@example.test", email_verified: true },
      /other@example.test has no role/,
    ],
    [{ email: LEAD, email_verified: "false" }, undefined, unverified],
    [{ email: LEAD, email_verified: false, xms_edov: true }, undefined, unverified],
    [{ email: staff, xms_edov: false }, undefined, unverified],
    [{ email: staff }, { email_verified: false }, unverified],
    [{ email_verified: false }, { email: staff }, unverified],
    [{}, undefined, /did not give your mail address/],
  ]) {
    claims = { id_token, userinfo };
    const expected = typeof outcome === "string" ? outcome : expect.stringMatching(outcome);
    expect(await outcomeOf(url, "someone"), JSON.stringify(claims)).toEqual(expected);
  }
});

test("whoever is later given a person's address does not get their role", async () => {
  const claims = { email: LEAD, email_verified: true };
  const { url, engine } = await withProvider(() => claims, { clientAuthMethods: ["client_secret_basic"] });
  expect(await outcomeOf(url, "first")).toBe(LEAD);
  expect(await outcomeOf(url, "second")).toContain("first signed in with another account");
  expect(await outcomeOf(url, "first")).toBe(LEAD);
  await removePerson(engine, LEAD);
  await addPerson(engine, { email: LEAD, role: "viewer" });
  expect(await outcomeOf(url, "second")).toBe(LEAD);
});

/** Stands in for Entra's endpoint for all tenants. Any other address but the server's own is an error. */
async function withAllTenants(trustedDomains) {
  const [entra, publicUrl] = ["https://login.microsoftonline.com", "http://127.0.0.1:7333"];
  const oidc = { issuer: `${entra}/common/v2.0`, clientId: "stepwell", trustedDomains };
  const { url, engine } = await openServer(sqlite, { oidc, publicUrl });
  await addPerson(engine, { email: LEAD, role: "admin" });
  const metadata = {
    issuer: `${entra}/{tenantid}/v2.0`,
    ...{ authorization_endpoint: `${entra}/authorize`, token_endpoint: `${entra}/token` },
  };
  let token: object;
  const real = fetch;
  vi.stubGlobal("fetch", async (address, init) => {
    if (String(address).startsWith(url)) return real(address, init);
    if (String(address).endsWith("/openid-configuration")) return Response.json(metadata);
    expect(String(address)).toBe(metadata.token_endpoint);
    const parts = [{ alg: "RS256" }, token, {}].map((part) => Buffer.from(JSON.stringify(part)));
    const id_token = parts.map((part) => part.toString("base64url")).join(".");
    return Response.json({ access_token: "a", token_type: "bearer", id_token });
  });
  onTestFinished(() => void vi.unstubAllGlobals());
  return async (tid, claims = {}) => {
    const tab = browser(url);
    const asked = new URL((await tab.open("/auth/oidc")).headers.get("location")).searchParams;
    const iat = Math.floor(Date.now() / 1000);
    token = {
      ...{ iss: `${entra}/${tid}/v2.0`, tid, sub: `lead of ${tid}`, aud: "stepwell", iat, exp: iat + 600 },
      ...{ nonce: asked.get("nonce"), email: LEAD, ...claims },
    };
    const page = await (await tab.open(`/auth/oidc/callback?code=c&state=${asked.get("state")}`)).text();
    return (await tab.me()).who?.email ?? page;
  };
}

test("at an issuer for many tenants, no domain is trusted, and another tenant's account is another account", async () => {
  const signIn = await withAllTenants(["example.test"]);
  expect(await signIn("ours", { xms_edov: true })).toBe(LEAD);
  expect.soft(await signIn("theirs")).toContain("does not say whether");
  expect(await signIn("theirs", { xms_edov: true, sub: "new" })).toContain("with another account");
});

test("a setup that cannot be safe, or cannot work, is refused at the start", async () => {
  const { engine } = await openServer(sqlite);
  const oidc = { issuer: "https://id.example.test", clientId: "stepwell" };
  expect(() => createHandler(engine, { oidc })).toThrow(/STEPWELL_PUBLIC_URL/);
  const wild = { oidc: { ...oidc, trustedDomains: ["*.example.test"] }, publicUrl: "https://example.test" };
  expect(() => createHandler(engine, wild)).toThrow(/List whole domains/);
  const plain = { ...oidc, issuer: "http://id.example.test" };
  expect(() => createHandler(engine, { oidc: plain, publicUrl: "https://example.test" })).toThrow(
    /must use https/,
  );
});
