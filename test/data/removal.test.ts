import { existsSync, readFileSync } from "node:fs";
import { defineWorkflow } from "stepwell";
import { describe, expect, test, vi } from "vitest";
import { journalOf, latch, openEngine, until, untilPhase } from "../support/engine.ts";
import { sqlite, stores } from "../support/stores.ts";

const leaf = defineWorkflow({
  meta: { name: "leaf" },
  async run(wf, { text, hang }) {
    await wf.do("use", async ({ log, stream }) => {
      log(text);
      await stream(text);
      return text.repeat(text.length % 50);
    });
    if (hang) await wf.waitForEvent("go", { type: "go" });
  },
});
const tree = defineWorkflow({
  meta: { name: "tree" },
  async run(wf, input) {
    wf.child("loose", leaf, input, { detached: true });
    await wf.child("leaf", leaf, { text: input.text });
  },
});
const count = async (api, filter = {}) => (await api.runs.list({ ...filter, limit: 1000 })).runs.length;
const settled = (api, running = 0) =>
  until(async () => (await count(api, { status: "running" })) === running);

describe.each(stores)("removal on $name", (store) => {
  test("erasure takes a subject's ended trees and parked events, and names what is unfinished", async () => {
    const engine = await openEngine({ db: await store.newDb(), workflows: [tree] });
    const start = (api, subject, idempotencyKey, hang) =>
      api.runs.start({ workflow: tree, input: { text: "x", hang }, subject, idempotencyKey });
    const other = engine.project("other");
    const [ended, unfinished] = await Promise.all([
      start(engine, "u1", "a"),
      start(engine, "u1", "b", true),
      start(engine, "u2", "c"),
      start(other, "u1", "a"),
    ]);
    await engine.events.publish({ event: "e", key: "k", subject: "u1" });
    await engine.events.publish({ event: "e", key: "k", subject: "u2" });
    await Promise.all([
      engine.runs.wait("a"),
      engine.runs.wait("b"),
      engine.runs.wait("c"),
      other.runs.wait("a"),
    ]);
    await Promise.all([settled(engine, 1), settled(other)]);

    const erased = await engine.subjects.erase("u1");
    expect(erased).toEqual({
      runsErased: 3,
      runsInFlight: 1,
      eventsErased: 1,
      note: expect.stringContaining(unfinished.runId),
    });
    expect([await count(engine), await count(other)]).toEqual([6, 3]);
    await expect(engine.runs.get(ended.runId)).rejects.toMatchObject({ code: "run_not_found" });
    expect((await start(engine, "u3", "a")).runId).not.toBe(ended.runId);

    await engine.runs.cancelMany({ workflow: "leaf" });
    expect(await engine.subjects.erase("u1")).toMatchObject({ runsErased: 3, runsInFlight: 0 });
  });

  test("erasure leaves a tree whole while a detached child has yet to start", async () => {
    const parting = defineWorkflow({
      meta: { name: "parting" },
      run: async (wf) => void wf.child("loose", leaf, { text: "x", hang: true }, { detached: true }),
    });
    const engine = await openEngine({ db: await store.newDb(), workflows: [parting] });
    // As after a crash between the parent's last commit and the child's first.
    const undelivered = vi.spyOn(engine.core.chores.followUps, "handle").mockResolvedValue();
    await engine.runs.wait((await engine.runs.start({ workflow: parting, subject: "u1" })).runId);
    expect(await engine.subjects.erase("u1")).toMatchObject({ runsErased: 0, runsInFlight: 1 });
    await engine.runs.cancelMany({ workflow: "leaf" });
    expect(await engine.subjects.erase("u1")).toMatchObject({ runsErased: 2, runsInFlight: 0 });
    expect(await engine.core.store.scan({ space: "message", limit: 1 })).toEqual([]);
    undelivered.mockRestore();
  });

  test("erasure takes what a run's owner has replied to another node", async () => {
    const db = await store.newDb();
    const held = latch();
    const busy = defineWorkflow({
      meta: { name: "busy" },
      run: (wf) =>
        Promise.all([
          wf.do("hold", () => held.opened),
          wf.task("mail", { type: "mail", input: "Ann's address" }),
        ]),
    });
    const engine = await openEngine({ db, workflows: [busy] });
    const { runId } = await engine.runs.start({ workflow: busy, subject: "ann" });
    const { op } = await until(async () =>
      (await journalOf(engine, runId)).find(({ kind }) => kind === "step.scheduled"),
    );
    const { core } = engine;
    const args = { op, lease: { id: "lease", worker: "w", ttlMs: 60_000 } };
    const value = JSON.stringify({ runId, command: "leaseTask", args });
    await core.committer.write([{ space: "mail", key: `${core.id}/1`, value, dueAt: 0 }]);
    const replies = async () => JSON.stringify(await core.store.scan({ space: "reply", limit: 10 }));
    await until(async () => (await replies()).includes("Ann's address"));
    await engine.runs.cancel(runId);
    held.open();
    await engine.subjects.erase("someone else");
    expect(await replies()).toContain("Ann's address");
    await engine.subjects.erase("ann");
    expect(await replies()).toBe("[]");
  });

  test("retention takes whole ended trees by their root's window, and nothing unfinished", async () => {
    const db = await store.newDb();
    const first = await openEngine({ db, workflows: [tree, leaf] });
    const kept = first.project("kept");
    const starts = Array.from({ length: 90 }, () => ({ workflow: tree, input: { text: "x" } }));
    const runs = await first.runs.startMany([
      ...starts,
      { workflow: leaf, input: { text: "x" } },
      { workflow: tree, input: { text: "x", hang: true } },
    ]);
    await kept.runs.wait((await kept.runs.start(starts[0])).runId);
    await Promise.all(runs.map(({ runId }) => first.runs.wait(runId)));
    await Promise.all([settled(first, 1), settled(kept)]);
    await first.close();

    const engine = await openEngine({
      db,
      retention: { default: 1, workflows: { leaf: "1d" }, projects: { kept: false } },
    });
    await until(async () => (await count(engine)) <= 4);
    const left = (await engine.runs.list()).runs.map(({ runId, parentRunId }) => parentRunId ?? runId);
    expect(left.sort()).toEqual([runs[90].runId, ...Array(3).fill(runs[91].runId)]);
    expect(await count(engine.project("kept"))).toBe(3);
    expect(await engine.core.store.scan({ space: "stream", limit: 100 })).toHaveLength(5);
  });

  test.each(["soon", -1, { workflows: { a: "1 fortnight" } }, { runs: "1d" }])(
    "retention of %o is refused by name",
    async (retention) => {
      await expect(openEngine({ db: await store.newDb(), retention })).rejects.toThrow(/retention/);
    },
  );
});

test("erased bytes are in neither the SQLite file nor its WAL", async () => {
  const db = await sqlite.newDb();
  const engine = await openEngine({ db, workflows: [leaf] });
  const starts = Array.from({ length: 600 }, (_, n) => {
    const subject = n % 3 ? "gone" : "kept";
    return {
      workflow: leaf,
      subject: `${subject}-person`,
      input: { text: `<${subject}-text>${"x".repeat(n % 97)}`, hang: true },
    };
  });
  const runs = await engine.runs.startMany(starts);
  await untilPhase(engine, runs.at(-1).runId, "waiting");
  await Promise.all(
    runs.map(({ runId }) => engine.runs.signal(runId, { event: "go" }).then(() => engine.runs.wait(runId))),
  );
  expect((await engine.subjects.erase("gone-person")).runsErased).toBe(400);
  const bytes = [db, `${db}-wal`]
    .filter(existsSync)
    .map((file) => readFileSync(file, "latin1"))
    .join("");
  expect(["<kept-text>", "<gone-text>", "gone-person"].map((text) => bytes.includes(text))).toEqual([
    true,
    false,
    false,
  ]);
});
