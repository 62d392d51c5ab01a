import { describe, expect, it } from "vitest";
import { stores } from "../support/stores.ts";
import { begin, caught, deploy, fail, flow, liveAndReplayed, NO_RETRY, range, refusal, wait } from "./app.ts";

const MAX_BYTES = 16 * 1024 * 1024;
/** Text whose stored form, with its quotes, takes so many bytes. */
const taking = (bytes) => "x".repeat(bytes - 2);

describe.each(stores)("values and limits on $name", (store) => {
  it("keeps NUL and broken text in every kind of value, beside healthy runs", async () => {
    const text = "a\0b\uD83D\uFEFF\\u0000";
    const app = await deploy(
      store,
      flow(async (wf, input) => {
        if (input === "healthy") return wf.do("a", () => input);
        wf.log(text);
        wf.progress(text);
        await wf.do("a", () => ({ [text]: input }));
        const { payload } = await wait(wf, "go");
        return payload === "throw"
          ? wf.do("b", { retries: { limit: 1, delay: 1 } }, () => fail(text))
          : { [text]: payload };
      }),
    );
    const [good, bad, cancelled, ...healthy] = await Promise.all(
      [text, text, text, ...range(10).fill("healthy")].map((input) => app.start(input)),
    );
    await Promise.all([
      good.signal("go", text),
      bad.signal("go", "throw"),
      app.runs.cancel(cancelled.id, { reason: text }),
    ]);
    expect(await good.ended()).toMatchObject({ input: text, progress: text, output: { [text]: text } });
    for (const run of [bad, cancelled]) expect((await run.ended()).error.message).toBe(text);
    expect(await Promise.all(healthy.map((run) => run.result()))).toEqual(range(10).fill("healthy"));
  });

  it("takes the longest names in any script, everywhere at once", async () => {
    const name = [...range(255).map((n) => String.fromCodePoint(0x4e00 + n * 79)), "\uFEFF"]
      .reverse()
      .join("");
    const app = await deploy(
      store,
      flow(async (wf) => (await wf.do(name, () => wait(wf, name, { key: name }))).payload, {
        name,
        concurrency: { limit: 1, key: () => name },
        schedules: [{ name, cron: "0 0 1 1 *" }],
      }),
    );
    const { runs, events } = app.engine.project(name);
    await runs.start({ workflow: name, idempotencyKey: name, subject: name });
    await events.publish({ event: name, key: name, eventId: name, payload: 1 });
    expect(await runs.wait(name)).toBe(1);
    expect((await runs.list({ workflow: name })).runs).toMatchObject([
      { workflow: name, idempotencyKey: name },
    ]);
  });

  it("stores a result at the limit, and fails one a byte over at once and by name", async () => {
    const run = await begin(store, async (wf) => {
      const { length } = await wf.do("fits", () => taking(MAX_BYTES));
      const { code, message } = await caught(wf.do("export", () => taking(MAX_BYTES + 1)));
      return { length, code, message };
    });
    expect(await run.result()).toEqual({
      length: MAX_BYTES - 2,
      code: "value_too_large",
      message: expect.stringMatching(/"export".*16777217.*16777216/),
    });
    expect(await run.attempts()).toEqual(["fits 1 succeeded", "export 1 failed"]);
  });

  it("stores and replays parallel results that together are far over the limit", {
    timeout: 120_000,
  }, async () => {
    const seen = await liveAndReplayed(store, (wf) =>
      wf.parallel(range(3), async () => (await wf.do("a", () => taking(MAX_BYTES))).length),
    );
    expect(seen.flat()).toEqual(range(6).fill(MAX_BYTES - 2));
  });

  it("fails at once, naming the path, on a value that cannot be stored", async () => {
    const run = await begin(store, async (wf) => {
      wf.log((await caught(wf.do("load", () => ({ rows: [{ client: new (class Client {})() }] })))).message);
      return { callback() {} };
    });
    expect((await run.ended()).error).toEqual(
      refusal("value_not_storable", /output.*value\.callback is a function/),
    );
    expect((await run.journal("log"))[0].message).toMatch(
      /"load".*value\.rows\[0\]\.client is an instance of Client/,
    );
    expect(await run.attempts()).toEqual(["load 1 failed"]);
    await expect(run.app.start(Symbol())).rejects.toEqual(refusal("value_not_storable", /input of flow/));
    await expect(run.signal("x", taking(MAX_BYTES + 1))).rejects.toEqual(
      refusal("value_too_large", /payload/),
    );
  });

  it("records an error that carries what cannot be stored", async () => {
    const run = await begin(store, (wf) =>
      wf.do("a", NO_RETRY, () => {
        const error = Object.assign(new Error("reset"), {
          code: "ECONNRESET",
          socket: new AbortController(),
        });
        throw Object.assign(error, { self: error });
      }),
    );
    expect((await run.ended()).error).toMatchObject({ message: "reset", code: "ECONNRESET" });
  });
});
