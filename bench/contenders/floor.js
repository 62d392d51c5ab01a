// The floor: what the store alone costs. There is no engine, only a run row and a journal row for
// each start, step, signal and end, with everything pending written in one synced transaction.
import { PROGRAMS } from "../lib/programs.js";

/**
 * `commit(runs, entries)` writes each run's row, fenced on `epoch` and on `seq` still being
 * `storedSeq`, with the journal entries, and returns how many runs passed the fence.
 */
export function floor({ commit, close }) {
  let pending = [];
  let isFlushing = false;

  async function flush() {
    const entries = pending;
    pending = [];
    const runs = [...new Set(entries.map(({ run }) => run))];
    const seqs = runs.map((run) => run.seq);
    if ((await commit(runs, entries)) !== runs.length) throw new Error("A write of the floor was fenced.");
    runs.forEach((run, index) => {
      run.storedSeq = seqs[index];
    });
    for (const { resolve } of entries) resolve();
    isFlushing = pending.length > 0;
    if (isFlushing) setImmediate(flush);
  }

  function append(run, kind, value) {
    if (!isFlushing) setImmediate(flush);
    isFlushing = true;
    const data = JSON.stringify(value);
    return new Promise((resolve) => pending.push({ run, seq: run.seq++, kind, data, resolve })).then(
      () => value,
    );
  }

  return {
    async start(program, input) {
      const run = { id: input.id, epoch: 1, seq: 0, storedSeq: 0, status: "running" };
      let deliver;
      const flow = {
        step: async (_, body) => append(run, "step", await body()),
        all: (steps) => Promise.all(steps),
        waitForSignal: () =>
          new Promise((resolve) => {
            deliver = resolve;
          }),
      };
      await append(run, "start", input);
      return {
        result: PROGRAMS[program].run(flow, input).then((output) => {
          run.status = "succeeded";
          return append(run, "end", output);
        }),
        signal: async (payload) => deliver(await append(run, "signal", payload)),
        isWaiting: () => deliver !== undefined,
      };
    },
    close,
  };
}
