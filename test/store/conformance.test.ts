import { describe, expect, test } from "vitest";
import { until } from "../support/engine.ts";
import { stores } from "../support/stores.ts";
import { open, write } from "./open.ts";

const times = (count, make) => Array.from({ length: count }, (_, index) => make(index));
const row = { runId: "r", project: "p", workflow: "w", standing: "working", updatedAt: 1, owner: null };
const id = (key) => ({ space: "s", key: String(key) });

describe.each(stores)("$name", ({ newDb }) => {
  async function several(count) {
    const db = await newDb();
    return Promise.all(times(count, () => open(db)));
  }

  test("of writers that race for one chunk, one lands, with its records alone", async () => {
    const all = await several(3);
    for (let seq = 0; seq < 30; seq++) {
      const racing = all.map((store, n) =>
        store.commit([write([{ ...id(`${seq}/${n}`), value: "" }], { runId: "r", seq, text: `${n}`, row })]),
      );
      const landed = (await Promise.all(racing)).flat();
      expect(landed.filter(Boolean)).toHaveLength(1);
      const kept = await all[0].scan({ space: "s", prefix: `${seq}/`, limit: 9 });
      expect(kept.map(({ key }) => key)).toEqual([`${seq}/${landed.indexOf(true)}`]);
    }
  });

  test("guarded increments from many connections lose none, from a missing record on", async () => {
    const all = await several(3);
    const increment = async (store, key) => {
      for (let landed = false; !landed; ) {
        const [record] = await store.get([id(key)]);
        const next = {
          ...id(key),
          value: String(Number(record?.value ?? 0) + 1),
          expect: record?.version ?? null,
        };
        [landed] = await store.commit([write([next])]);
      }
    };
    for (let key = 0; key < 10; key++) await Promise.all(times(6, (n) => increment(all[n % 3], key)));
    expect((await all[0].get(times(10, id))).map(({ value }) => value)).toEqual(times(10, () => "6"));
  });

  test("two writes that each need the other's record to be missing never both land", async () => {
    const [a, b] = await several(2);
    for (let round = 0; round < 40; round++) {
      const claim = (store, mine, other) =>
        store.commit([
          write([
            { ...id(mine + round), value: "" },
            { ...id(other + round), expect: null },
          ]),
        ]);
      expect((await Promise.all([claim(a, "a", "b"), claim(b, "b", "a")])).flat().sort()).toEqual([
        false,
        true,
      ]);
    }
  });

  test("two writes that each check the fence that the other would take, or its record, never both land", async () => {
    const [a, b] = await several(2);
    await a.commit([write([], { runId: "r", seq: 0, text: "", row })]);
    for (let seq = 1; seq < 40; seq++) {
      const checking = a.commit([write([{ ...id(seq), value: "" }], { runId: "r", seq })]);
      const appending = b.commit([write([{ ...id(seq), expect: null }], { runId: "r", seq, text: "x" })]);
      expect((await Promise.all([checking, appending])).flat().sort()).toEqual([false, true]);
    }
  });

  test("a late write that races a run's removal brings no part of it back", async () => {
    const [a, b] = await several(2);
    for (let round = 0; round < 40; round++) {
      for (const seq of [0, 1]) await a.commit([write([], { runId: "r", seq, text: "", row })]);
      const removing = a.commit([write([], { runId: "r", seq: 2, remove: true })]);
      const late = b.commit([write([], { runId: "r", seq: 1, text: "late", row })]);
      expect((await Promise.all([removing, late])).flat()).toEqual([true, false]);
      expect(await a.heads(["r"])).toEqual([-1]);
    }
  });

  test("batches that name the same records in opposite orders all land whole", async () => {
    const all = await several(2);
    for (let round = 0; round < 20; round++) {
      const batch = (n) =>
        times(40, (k) => write([{ ...id(n ? 39 - k : k), value: (k + round) % 3 ? `${n}` : undefined }]));
      const landed = await Promise.all(all.map((store, n) => store.commit(batch(n))));
      expect(landed.flat()).not.toContain(false);
      const left = await all[0].scan({ space: "s", limit: 99 });
      expect(new Set(left.map(({ value }) => value)).size).toBe(1);
    }
  });

  test("no record goes to two takers", async () => {
    const all = await several(3);
    await all[0].commit([write(times(300, (key) => ({ ...id(key), value: "", dueAt: key })))]);
    const drain = async (store) => {
      const { records, nextDueAt } = await store.take({ spaces: ["s"], now: 1000, leaseMs: 1000, limit: 7 });
      return [...records, ...(nextDueAt <= 1000 ? await drain(store) : [])];
    };
    const taken = (await Promise.all(all.map(drain))).flat().map(({ key }) => Number(key));
    expect(taken.sort((a, b) => a - b)).toEqual(times(300, Number));
  });

  test("keeps a value of 17 MiB and the longest names, across a reopening", async () => {
    const db = await newDb();
    const text = `"é\\😀`.repeat((17 << 20) / 8);
    const name = (from) => String.fromCharCode(...times(256, (n) => 0x4e00 + ((from + n * 7919) % 20000)));
    const row = {
      runId: "r",
      project: name(1),
      workflow: name(2),
      standing: "queued",
      updatedAt: 1,
      owner: null,
    };
    const long = { space: `${name(3)}:${name(4)}`, key: name(5) };
    const first = await open(db);
    await first.commit([write([{ ...long, value: "v" }], { runId: "r", seq: 0, text, row })]);
    await first.close();
    const store = await open(db);
    expect((await store.journals([{ runId: "r" }]))[0].chunks[0].text === text).toBe(true);
    expect(await store.runs({ project: row.project, standings: ["queued"], limit: 1 })).toEqual([row]);
    expect(await store.get([long])).toMatchObject([{ value: "v" }]);
  });

  test("beats go on while the main thread is held, and end with the store", async () => {
    const [store, other] = await several(2);
    const dueAt = async () => (await other.get([id("n")]))[0].dueAt;
    await store.keepAlive({ ...id("n"), value: "v", leaseMs: 60_000, everyMs: 20, stallMs: 60_000 });
    await until(async () => {
      const heldAt = Date.now() + other.clockOffsetMs;
      Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 200);
      return (await dueAt()) > heldAt + 60_100;
    });
    await store.close();
    await expect(store.get([id("n")])).rejects.toMatchObject({ code: "engine_closed" });
  });

  test("hints at another process's commit", async () => {
    const [writer, listener] = await several(2);
    let hints = 0;
    listener.onChange(() => hints++);
    for (let round = 0; round < 3; round++) {
      const before = hints;
      await writer.commit([write([{ ...id(round), value: "" }])]);
      await until(() => hints > before);
    }
    expect(hints).toBeGreaterThanOrEqual(3);
  });
});
