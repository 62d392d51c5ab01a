// The caller: a process with no workflow code, which starts runs, sends their events and waits for them.
import { createEngine } from "stepwell";
import { KINDS } from "./workflows.js";

/** A run that takes longer than this is taken to be stuck. */
const STUCK_MS = 120_000;

export async function openLoad(url, errors) {
  const onError = (error) =>
    error.code === "store_unavailable" || errors.push(`The caller reported ${error.stack}`);
  const engine = await createEngine({ db: url, onError });
  const { runs, events } = engine;
  let next = 0;

  async function one(n) {
    const workflow = KINDS[n % KINDS.length];
    const event = { event: "go", payload: n, eventId: n % 5 === 0 ? `e${n}` : undefined };
    const { runId } = await runs.start({
      workflow,
      input: n,
      idempotencyKey: n % 3 === 0 ? `k${n}` : undefined,
    });
    load.acknowledged.set(runId, n);
    if (workflow === "signal") await runs.signal(runId, event);
    if (workflow === "event") await events.publish({ ...event, key: `${n}` });
    await runs.wait(runId, { signal: AbortSignal.timeout(STUCK_MS) }).catch(async (error) => {
      throw new Error(`${error.message} ${await runs.why(runId)}`);
    });
    load.finished++;
  }

  const load = {
    engine,
    acknowledged: new Map(),
    finished: 0,
    /** Keeps `inFlight` runs going for as long as `goOn` says so, given how many were begun. */
    async drive(inFlight, goOn) {
      const lane = async () => {
        while (errors.length === 0 && goOn(next)) {
          const n = next++;
          await one(n).catch((error) => errors.push(`Run number ${n}: ${error.message}`));
        }
      };
      await Promise.all(Array.from({ length: inFlight }, lane));
    },
  };
  return load;
}
