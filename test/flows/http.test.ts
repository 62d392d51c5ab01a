import { readFileSync } from "node:fs";
import { join } from "node:path";
import { Webhook } from "standardwebhooks";
import { defineWorkflow, httpFlow } from "stepwell";
import { describe, expect, it, onTestFinished, vi } from "vitest";
import { freePort } from "../../scripts/free-port.js";
import { cli, project, ROOT, startCli, startProcess } from "../support/cli.ts";
import { latch, openEngine, runToEnd, skippingClock, until, untilPhase } from "../support/engine.ts";
import { sqlite, stores } from "../support/stores.ts";
import { endpoint, never } from "./support.ts";

const secret = `whsec_${Buffer.from("a secret that only tests use").toString("base64")}`;
const wait = { event: "paid", timeout: "3d", otherwise: "expire" };
const stepsOf = ({ requests }) => requests.map(({ headers }) => headers["x-wirl-step"]);

async function stage(answer, options = {}, engineOptions = {}) {
  const server = await endpoint(answer);
  const flow = httpFlow({ name: "order", url: server.url, ...options });
  const engine = await openEngine({ db: await sqlite.newDb(), workflows: [flow], ...engineOptions });
  return { ...server, flow, engine };
}

describe("httpFlow", () => {
  it("posts signed calls without the global fetch", async () => {
    const spy = vi.spyOn(globalThis, "fetch");
    onTestFinished(() => spy.mockRestore());
    const answer = ({ n, input }) => (n ? { done: true, output: input } : { next: "pack" });
    const { engine, flow, requests } = await stage(answer, { secret, appId: "shöp" });
    expect(await runToEnd(engine, flow, { to: "Zoë 📦", at: new Date(0) })).toEqual({
      to: "Zoë 📦",
      at: "1970-01-01T00:00:00.000Z",
    });
    for (const [n, { url, method, headers, raw }] of requests.entries()) {
      expect([method, url, headers["content-type"]]).toEqual([
        "POST",
        "/__wirl/flow/order",
        "application/json",
      ]);
      expect(headers).toMatchObject({ "x-wirl-app-id": "sh%C3%B6p", "x-wirl-user-email": "" });
      expect(new Webhook(secret).verify(raw, headers)).toMatchObject({ n });
    }
    expect(new Set(requests.map(({ headers }) => headers["webhook-id"])).size).toBe(2);
    expect(spy).not.toHaveBeenCalled();
  });

  it("keeps the path and query of a URL that has them", async () => {
    const { url, requests } = await endpoint(() => ({ done: true }));
    const flow = httpFlow({ name: "order", url: `${url}/hooks/order?v=2` });
    expect(await runToEnd(await openEngine({ db: await sqlite.newDb(), workflows: [flow] }), flow)).toBe(
      null,
    );
    expect(requests[0].url).toBe("/hooks/order?v=2");
  });

  it("follows no redirect", async () => {
    const elsewhere = await endpoint(() => ({ done: true }));
    const { engine, flow } = await stage((_, response) =>
      response.writeHead(307, { location: elsewhere.url }).end(),
    );
    await expect(runToEnd(engine, flow)).rejects.toThrow("answered 307");
    expect(elsewhere.requests).toEqual([]);
  });

  it("stops reading an answer that never ends", async () => {
    const { engine, flow } = await stage((_, response) => {
      const pour = () => response.write(Buffer.alloc(65_536, " "), (error) => error || pour());
      pour();
    });
    await expect(runToEnd(engine, flow)).rejects.toThrow("more than 1048576 bytes");
  });

  it("takes a cut connection, a cut answer and a 503 for blips, and reads Retry-After", async () => {
    const clock = skippingClock();
    const answers = [
      (response) => response.destroy(),
      (response) =>
        response.writeHead(200, { "content-length": 99 }).write('{"done":true}', () => response.destroy()),
      (response) => response.writeHead(503, { "retry-after": "77" }).end(),
      () => ({ done: true, output: "at last" }),
    ];
    const { engine, flow } = await stage(
      ({ attempt }, response) => answers[attempt - 1](response),
      {},
      { clock },
    );
    const { runId } = await engine.runs.start({ workflow: flow });
    for (const [index, delayMs] of [10_000, 60_000, 77_000].entries()) {
      const { attempts, timers } = await until(async () => {
        const detail = await engine.runs.get(runId);
        return detail.attempts[index]?.endedAt && detail;
      });
      if (timers[0]) expect(timers[0].at - attempts[index].endedAt).toBe(delayMs);
      clock.skipTo(attempts[index].endedAt.getTime() + delayMs);
    }
    expect(await engine.runs.wait(runId)).toBe("at last");
  });

  it("says why an endpoint could not be reached", async () => {
    const { engine, flow, server } = await stage(never, { retries: 0 });
    server.close();
    await expect(runToEnd(engine, flow)).rejects.toThrow(/gave no answer: .*ECONNREFUSED/);
  });

  it.each(["timeout", "cancel"])("closes the connection of a step at its %s", async (cause) => {
    const [clock, closed] = [skippingClock(), latch()];
    const hang = (response) => response.on("close", closed.open) && never();
    const options = { stepTimeout: "30s", retries: 0 };
    const staged = await stage(({ step }, response) => step === "start" && hang(response), options, {
      clock,
    });
    const { runId } = await staged.engine.runs.start({ workflow: "order" });
    await until(() => staged.requests.length > 0);
    if (cause === "timeout") clock.skip(30_000);
    else await staged.engine.runs.cancel(runId);
    await closed.opened;
    await expect(staged.engine.runs.wait(runId)).rejects.toThrow(cause);
    expect(stepsOf(staged)).toEqual(["start", cause === "timeout" ? "failed" : "cancelled"]);
  });

  it("has no quota by default", async () => {
    const all = latch();
    const { engine, flow, requests } = await stage(() => all.opened.then(() => ({ done: true })));
    const outputs = Promise.all(Array.from({ length: 60 }, () => runToEnd(engine, flow)));
    await until(() => requests.length === 60);
    all.open();
    expect(await outputs).toHaveLength(60);
  });

  it("shares quotas between flows that name one pool", async () => {
    const { url } = await endpoint(() => ({ next: "a", wait }));
    const quotas = { pool: "billing", unfinishedRuns: 1 };
    const workflows = ["one", "two"].map((name) => httpFlow({ name, url, quotas }));
    const engine = await openEngine({ db: await sqlite.newDb(), workflows });
    await engine.runs.start({ workflow: "one" });
    await expect(engine.runs.start({ workflow: "two" })).rejects.toMatchObject({ code: "too_many_runs" });
    await engine.project("other").runs.start({ workflow: "two" });
  });

  it("can be the child of a workflow", async () => {
    const { url } = await endpoint(({ input }) => ({ done: true, output: input * 2 }));
    const flow = httpFlow({ name: "double", url });
    const parent = defineWorkflow({ meta: { name: "parent" }, run: (wf) => wf.child("twice", flow, 21) });
    const engine = await openEngine({ db: await sqlite.newDb(), workflows: [parent, flow] });
    expect(await runToEnd(engine, parent)).toBe(42);
  });

  it.each([
    [{ step_timeout: "1m" }, /unknown key "step_timeout". Use: .*stepTimeout/],
    [{ stepTimeout: "1h" }, /30s to 15m/],
    [{ url: undefined }, /url of flow order is undefined/],
    [{ url: "localhost:8080" }, /begins with http/],
    [{ url: "http://me:hunter2@127.0.0.1" }, /^(?!.*hunter2).*user or password/],
    [{ secret: "hunter2!" }, /^(?!.*hunter2).*not base64/],
    [{ url: "https://flows.example.test" }, /has no secret/],
    [{ quotas: { stepsPerDay: 5 } }, /unknown key "stepsPerDay"/],
    [{ quotas: { stepsAtOnce: 0 } }, /stepsAtOnce .* whole number/],
  ])("refuses %j", (options, message) => {
    expect(() => httpFlow({ name: "order", url: "http://127.0.0.1", ...options })).toThrow(message);
  });
});

describe.each(stores)("on $name", (store) => {
  it("is started, answered and retried by a process that does not have the flow", async () => {
    const db = await store.newDb();
    const answers = [{ next: "pay", wait }, { fail: "declined" }, {}, { done: true, output: "paid" }];
    const { requests } = await stage(() => answers.shift(), { quotas: { unfinishedRuns: 1 } }, { db });
    const other = await openEngine({ db, drive: "started" });
    const { runs } = other;
    await runs.start({ workflow: "order", input: 5, idempotencyKey: "k" });
    await expect(runs.start({ workflow: "order" })).rejects.toMatchObject({ code: "too_many_runs" });
    await untilPhase(other, "k", "waiting");
    await runs.signal("k", { event: "paid", payload: { cents: 5 } });
    await expect(runs.wait("k")).rejects.toThrow("declined");
    await runs.retry("k");
    expect(await runs.wait("k")).toBe("paid");
    expect(JSON.parse(requests[3].raw)).toMatchObject({ step: "pay", n: 1, input: 5, event: { cents: 5 } });
    await runs.start({ workflow: "order" });
  });

  it("calls again only the step that was in flight when its node was killed", async () => {
    const db = await store.newDb();
    const { url, requests } = await endpoint(({ n, attempt, state }) => {
      if (n === 3 && attempt === 1) return never();
      return n < 6 ? { next: "page", state: state + n } : { done: true, output: state };
    });
    const options = { name: "rows", url, retries: 0 };
    const source = `import { httpFlow } from "stepwell";\nexport default httpFlow(${JSON.stringify(options)});`;
    const node = startCli(["run", "flow.js", "--key", "k", "--db", db], {
      cwd: project({ "flow.js": source }),
    });
    await until(() => requests.length === 4);
    await node.kill();
    const engine = await openEngine({ db, workflows: [httpFlow(options)] });
    expect(await engine.runs.wait("k")).toBe(15);
    const keys = requests.map(({ headers }) => headers["x-wirl-idempotency-key"].split(":")[2]);
    expect(keys.join("")).toBe("01233456");
  });
});

it("loads undici and standardwebhooks only for a call", async () => {
  const cwd = project({
    "hooks.js": `export const resolve = (name, context, next) => { if (/^(undici|standardwebhooks)/.test(name)) throw new Error("loaded " + name); return next(name, context); };`,
    "main.js": `import { register } from "node:module";
      register("./hooks.js", import.meta.url);
      const { createEngine, httpFlow } = await import("stepwell");
      const flow = httpFlow({ name: "a", url: "${(await endpoint(never)).url}", secret: "${secret}", retries: 0 });
      const engine = await createEngine({ workflows: [flow] });
      const { runId } = await engine.runs.start({ workflow: flow });
      console.log(await engine.runs.wait(runId).catch((error) => error.message));
      await engine.close();`,
  });
  expect((await startProcess(process.execPath, ["main.js"], { cwd }).ended).output).toMatch(
    "gave no answer: loaded undici",
  );
});

describe("the Python endpoint", () => {
  const folder = join(ROOT, "examples/python-flow");

  async function python() {
    const env = { STEPWELL_FLOW_SECRET: secret };
    const server = startProcess("python3", [join(folder, "endpoint.py"), "0"], { env });
    const [url] = await server.printed(/http:\S+(?=\n)/);
    const cwd = project({ "flows/flow.ts": readFileSync(join(folder, "flow.ts")) });
    return { server, url, options: { cwd, env: { ...env, PARCEL_URL: url } } };
  }

  it("is run by stepwell run, and answered by stepwell runs send", async () => {
    const { options } = await python();
    const db = await sqlite.newDb();
    const input = JSON.stringify({ to: "Łódź", cents: 90_000 });
    const running = startCli(["run", "flows/flow.ts", "--input", input, "--key", "p", "--db", db], options);
    await running.printed(/signed/);
    const sent = await cli(
      ["runs", "send", "p", "signed", "--payload", '{"name":"Ola"}', "--db", db],
      options,
    );
    expect([sent.code, sent.output]).toEqual([0, expect.any(String)]);
    expect((await running.ended).json).toMatchObject({
      label: expect.stringMatching(/^Łódź/),
      signedBy: "Ola",
    });
  });

  it("is found in a folder by stepwell serve", async () => {
    const { server, options } = await python();
    const db = await sqlite.newDb();
    await startCli(["serve", "flows", "--port", `${await freePort()}`, "--db", db], options).printed(/http:/);
    await (await openEngine({ db, drive: "started" })).runs.start({ workflow: "parcel" });
    expect(await server.printed(/failed: A parcel needs someone/)).toBeTruthy();
  });

  it("refuses a call with the wrong secret or none", async () => {
    const { url } = await python();
    const flows = [
      httpFlow({ name: "parcel", url, secret: "d3Jvbmc=" }),
      httpFlow({ name: "parcel", url, secret: false }),
    ];
    for (const flow of flows) {
      const engine = await openEngine({ db: await sqlite.newDb(), workflows: [flow] });
      await expect(runToEnd(engine, flow, { to: "Oslo" })).rejects.toThrow("answered 401");
    }
  });
});
