import { describe, expect, it, vi } from "vitest";
import { latch, openEngine, skippingClock, until } from "../support/engine.ts";
import { stores } from "../support/stores.ts";
import { deploy, flow, range, untilAborted, wait } from "./app.ts";

const count = async ({ runs }, filter) => (await runs.list({ ...filter, limit: 1000 })).runs.length;
const startAll = ({ runs }, inputs) => runs.startMany(inputs.map((input) => ({ workflow: "flow", input })));
const held = (limit) =>
  flow((wf) => wait(wf, "go"), { concurrency: { limit, key: (key) => key ?? "", hold: true } });
const rated = (limit, period) => flow(() => 1, { rateLimit: { limit, period } });

/** Until the node has nothing more to do at any gate, and no mark is about to fall due. */
function settled({ core }) {
  return until(async () => {
    const marks = await core.reader.scan({ space: "gate", limit: 100 });
    return (
      core.gates.idle && core.committer.idle && marks.every(({ dueAt }) => dueAt > core.clock.now() + 60_000)
    );
  });
}

describe.each(stores)("a limit that changes, on $name", (store) => {
  it("lets in the runs of every key when it is raised, though no slot is freed", async () => {
    const app = await deploy(store, held(1));
    await startAll(app, [..."aaaabbbb"]);
    await settled(app.engine);
    await app.restart(held(3));
    await until(async () => (await count(app, { phase: "waiting" })) === 6);
    expect(await count(app, { phase: "queued" })).toBe(2);
  });

  it("lets in the runs in line when a rate is raised, before the period is over", async () => {
    const app = await deploy(store, rated(1, "1d"));
    await startAll(app, range(4));
    await settled(app.engine);
    await app.restart(rated(3, "1d"));
    await until(async () => (await count(app, { status: "succeeded" })) === 3);
    expect(await count(app, { phase: "queued" })).toBe(1);
  });

  it("never pairs a new rate's limit with the old one's period", async () => {
    const clock = skippingClock();
    const app = await deploy(store, rated(2, "1h"), { clock });
    await startAll(app, range(8));
    await settled(app.engine);
    await app.restart(rated(10, "1d"));
    await app.start();
    await settled(app.engine);
    await until(async () => (await count(app, { phase: "working" })) === 0);
    expect(await count(app, { status: "succeeded" })).toBe(2);
    clock.skip(3_600_000);
    await until(async () => (await count(app, { status: "succeeded" })) === 4);
  });

  it("follows the code in a process that drives only its own runs, where no app has set it", async () => {
    const db = await store.newDb();
    const open = (limit) => openEngine({ db, workflows: [held(limit)], drive: "started" });
    await (await open(1)).close();
    const runs = await startAll(await open(2), [..."aaa"]);
    expect(runs.map(({ phase }) => phase === "queued")).toEqual([false, false, true]);
  });

  it("answers a start that meets the change while the engine closes", async () => {
    const app = await deploy(store, held(5));
    const { core } = app.engine;
    vi.spyOn(core.gates, "tidy").mockImplementation(() => {});
    await (await app.start()).reaches("waiting");
    await app.join(held(4));
    const [reading, closing] = [latch(), latch()];
    const read = core.store.scans.bind(core.store);
    vi.spyOn(core.store, "scans").mockImplementationOnce((queries) => {
      reading.open();
      return closing.opened.then(() => read(queries));
    });
    const started = app.start();
    await reading.opened;
    const closed = app.engine.close();
    closing.open();
    expect((await started).id).toMatch(/^run_/);
    await closed;
  });
});

describe.each(stores)("a run in line that cannot be read, on $name", (store) => {
  it("holds up no other, and is tried again later", async () => {
    const clock = skippingClock();
    const errors = [];
    const app = await deploy(store, held(1), { clock, onError: ({ message }) => errors.push(message) });
    const [holder, broken, next] = (await startAll(app, [..."aaa"])).map(({ runId }) => app.handle(runId));
    await holder.reaches("waiting");
    await app.restart();
    const { reader } = app.engine.core;
    const load = reader.load.bind(reader);
    const loads = vi
      .spyOn(reader, "load")
      .mockImplementation((id) => (id === broken.id ? Promise.reject(new Error("Unreadable.")) : load(id)));
    await holder.signal("go");
    await next.reaches("waiting");
    expect(errors).toEqual(["Unreadable."]);
    await next.signal("go");
    await next.result();
    loads.mockRestore();
    await until(async () => {
      clock.skip(1000);
      return (await broken.view()).phase === "waiting";
    });
  });
});

describe.each(stores)("a version that a deploy drops, on $name", (store) => {
  const version = (version, body, limits) => flow((wf) => wf.do("a", body), { version, ...limits });

  it("keeps no key's slot in the line of another limit, once its last node has left", async () => {
    const clock = skippingClock();
    const limits = { concurrency: [{ limit: 1 }, { limit: 1, key: (key) => key }] };
    const app = await deploy(store, version(1, untilAborted, limits), { clock });
    await startAll(app, [..."ab"]);
    const { runs } = await app.join(version(2, () => "new", limits));
    const { runId } = await runs.start({ workflow: "flow", input: "b" });
    await app.engine.close({ grace: 0 });
    await until(async () => {
      clock.skip(200);
      return (await runs.get(runId)).run.output === "new";
    });
  });

  it.each([
    ["slot", { concurrency: 1 }],
    ["start under a rate", { rateLimit: { limit: 1, period: "1d" } }],
  ])("keeps no %s that it was given while it waited for a node", async (_, limits) => {
    const hog = flow((wf) => wf.do("a", untilAborted), { name: "hog" });
    const app = await deploy(store, [version(1, () => "old", limits), hog], { maxConcurrentSteps: 1 });
    await (await app.start(0, { workflow: "hog" })).reaches("working");
    const old = await app.start();
    await app.restart(version(2, () => "new", limits));
    expect(await (await app.start()).result()).toBe("new");
    expect(await old.why()).toMatch("no running node holds version 1");
  });
});
