import { defineWorkflow, NonRetryableError } from "stepwell";
import { addPerson, createLink } from "stepwell/server";
import { until } from "../support/engine.ts";

export const expense = defineWorkflow({
  meta: { name: "expense" },
  run: (wf, input) => wf.approval("sign-off", { details: "secret details", ...input }),
});

export const broken = defineWorkflow({
  meta: { name: "broken" },
  run: (wf) =>
    wf.do("break", () => {
      throw new NonRetryableError("secret error");
    }),
});

/** Keeps cookies as a browser does, for every port of a host, and follows no redirect. */
export function browser(url) {
  const jar = new Map();
  const cookie = () => [...jar].map((pair) => pair.join("=")).join("; ");
  async function open(address, { method = "GET", body = undefined, headers = {} } = {}) {
    const target = new URL(address, url);
    const own = method === "GET" ? {} : { origin: target.origin };
    const response = await fetch(target, {
      ...{ method, body, redirect: "manual" },
      headers: { cookie: cookie(), ...own, ...headers },
    });
    for (const line of response.headers.getSetCookie()) {
      const [, name, value] = /^(.*?)=([^;]*)/.exec(line);
      if (value) jar.set(name, value);
      else jar.delete(name);
    }
    return response;
  }
  async function api(method, path, body = undefined, headers = {}) {
    const response = await open(`/v1/api${path}`, { method, body: JSON.stringify(body), headers });
    return { status: response.status, body: await response.json() };
  }
  return { open, api, cookie, me: async () => (await api("GET", "/me")).body };
}

export async function signedIn({ engine, url }, email, role, project = undefined) {
  await addPerson(engine, { email, role, project });
  const tab = browser(url);
  await tab.open((await createLink(engine, email, { url })).link, { method: "POST" });
  return tab;
}

export async function ask(engine, input = {}) {
  const { runId } = await engine.runs.start({ workflow: "expense", input });
  return until(async () => (await engine.approvals.list()).approvals.find((open) => open.runId === runId));
}
