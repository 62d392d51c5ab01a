import { once } from "node:events";
import { createServer } from "node:http";
import Provider from "oidc-provider";
import { addPerson, createHandler } from "stepwell/server";
import { expect, onTestFinished, test } from "vitest";
import { freePort } from "../../scripts/free-port.js";
import { openServer } from "../server/support.ts";
import { sqlite } from "../support/stores.ts";
import { browser } from "./support.ts";

async function withProvider() {
  const port = await freePort();
  const publicUrl = `http://127.0.0.1:${port}`;
  const http = createServer().listen(0, "127.0.0.1");
  await once(http, "listening");
  onTestFinished(() => void http.close().closeAllConnections());
  const issuer = `http://127.0.0.1:${http.address().port}`;
  const provider = new Provider(issuer, {
    clients: [
      { client_id: "stepwell", client_secret: "s3", redirect_uris: [`${publicUrl}/auth/oidc/callback`] },
    ],
    claims: { email: ["email", "email_verified"] },
    findAccount: (_, id) => ({
      accountId: id,
      claims: () => ({ sub: id, email: `${id}@example.test`, email_verified: id !== "unverified" }),
    }),
  });
  http.on("request", provider.callback());
  const oidc = { issuer, clientId: "stepwell", clientSecret: "s3" };
  const server = await openServer(sqlite, { port, publicUrl, oidc });
  for (const name of ["lead", "unverified"])
    await addPerson(server.engine, { email: `${name}@example.test`, role: "operator" });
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

test("a stranger, an unverified address and another browser's answer sign nobody in", async () => {
  const { url } = await withProvider();
  for (const login of ["stranger", "unverified"]) {
    const tab = browser(url);
    expect((await tab.open(await logIn(tab, login))).status).toBe(403);
    expect((await tab.me()).who).toBeNull();
  }
  const callback = await logIn(browser(url), "lead");
  const other = browser(url);
  expect((await other.open(callback)).status).toBe(400);
  await other.open("/auth/oidc");
  expect((await other.open(callback)).status).toBe(400);
  expect((await other.me()).who).toBeNull();
});

test("a setup that cannot be safe, or cannot work, is refused at the start", async () => {
  const { engine } = await openServer(sqlite);
  const oidc = { issuer: "https://id.example.test", clientId: "stepwell" };
  expect(() => createHandler(engine, { oidc })).toThrow(/STEPWELL_PUBLIC_URL/);
  const plain = { ...oidc, issuer: "http://id.example.test" };
  expect(() => createHandler(engine, { oidc: plain, publicUrl: "https://example.test" })).toThrow(
    /must use https/,
  );
});
