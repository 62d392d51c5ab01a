// An engine and its server on a store that has been in use, and the runs that features are timed on.
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import { connect } from "../../dist/client/index.js";
import { createEngine } from "../../dist/index.js";
import { addPerson, createKey, createLink, listen } from "../../dist/server/index.js";
import { launchChromium, signedInPage } from "../lib/browser.js";
import { repeat, until } from "../lib/measure.js";
import * as shapes from "./workflows.js";

const { range, scheduled, ...workflows } = shapes;

export const STORED_RUNS = 5000;
export const APPROVER = "lead@example.test";
const BATCH = 500;

export class Site {
  #kept = new Map();
  #names = 0;

  /** `scale` multiplies every size. `target` is a Postgres database that a SQLite store may be copied to. */
  static async open(db, scale, folder, target) {
    const engine = await createEngine({ db, workflows: Object.values(workflows) });
    const server = await listen(engine, { port: 0 });
    const { apiKey } = await createKey(engine, { scopes: ["admin"] });
    const site = Object.assign(new Site(), {
      db,
      scale,
      folder,
      target,
      engine,
      server,
      apiKey,
      url: server.url,
    });
    site.runs = engine.runs;
    site.client = connect({ url: server.url, apiKey });
    site.mcp = new Client({ name: "bench", version: "1" });
    const requestInit = { headers: { authorization: `Bearer ${apiKey}` } };
    await site.mcp.connect(new StreamableHTTPClientTransport(new URL("/mcp", server.url), { requestInit }));
    // The oldest run, which a search by its workflow, key or trace has to find behind all the others.
    site.oldest = await site.ended("rare", undefined, { idempotencyKey: "oldest" });
    await repeat(Math.ceil((STORED_RUNS * scale) / BATCH), () =>
      site.allEnded(BATCH, (n) => ({ workflow: "echo", input: { order: n }, subject: site.name("user") })),
    );
    return site;
  }

  name = (prefix) => `${prefix}-${++this.#names}`;

  /** What `make` gives, made once for all the features that read it. */
  kept(name, make) {
    if (!this.#kept.has(name)) this.#kept.set(name, make());
    return this.#kept.get(name);
  }

  async allEnded(count, startOf) {
    const runs = await this.runs.startMany(range(count).map(startOf));
    await Promise.allSettled(runs.map(({ runId }) => this.runs.wait(runId)));
    return runs;
  }

  async ended(workflow, input, more) {
    const [run] = await this.allEnded(1, () => ({ workflow, input, ...more }));
    return run;
  }

  /** Resolves once no run is queued or working, so that what was set up is not timed with what follows. */
  async quiet() {
    const busy = async (phase) =>
      (await this.runs.list({ phase, limit: 2 })).runs.some(({ workflow }) => workflow !== "debounced");
    await until(async () => !(await busy("queued")) && !(await busy("working")));
  }

  async allWaiting(count, startOf) {
    const runs = await this.runs.startMany(range(count).map(startOf));
    await this.quiet();
    return runs;
  }

  async waiting(workflow, input) {
    const [run] = await this.allWaiting(1, () => ({ workflow, input }));
    return run;
  }

  /** A client of a person with the role approver. */
  signIn(email) {
    return this.kept(email, async () => {
      await addPerson(this.engine, { email, role: "approver" });
      const { link } = await createLink(this.engine, email, { url: this.url });
      const { headers } = await fetch(link, { method: "POST", redirect: "manual" });
      const [cookie] = headers.getSetCookie()[0].split(";");
      return connect({
        url: this.url,
        fetch: (url, init) => fetch(url, { ...init, headers: { ...init.headers, cookie } }),
      });
    });
  }

  /** A page in Chromium, signed in to the dashboard. */
  tab() {
    return this.kept("tab", async () => {
      this.browser = await launchChromium();
      return signedInPage(this.browser, [{ url: this.url, apiKey: this.apiKey }]);
    });
  }

  async close() {
    await this.browser?.close();
    await this.mcp.close();
    await this.server.close({ grace: 0 });
    await this.engine.close({ grace: 0 });
  }
}
