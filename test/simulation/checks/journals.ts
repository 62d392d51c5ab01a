// Each journal is gapless, and tells a story that could have happened. This keeps its own account, not the kernel's.
import type { Checker } from "../disk.ts";
import type { World } from "../world.ts";

const ENDING = /^run\.(succeeded|failed|timed_out|stopped|cancelled)$/;
/** Only the node that holds the run's code may write these. */
const OWNERS_ONLY = /^(\w+\.started|step\.(completed|retrying)|run\.(succeeded|continued|idle)|log)$/;

export function checkJournals(world: World): Checker {
  const accounts = new Map();
  return {
    event(run, event, writer) {
      const { seq, kind, op, at } = event;
      const fail = (message) =>
        world.fail("journal", `Event ${seq} (${kind} ${op ?? ""}) ${message}.`, run.id);
      world.saw(kind);
      if (event.error?.code) world.saw(`error ${event.error.code}`);
      if (seq !== run.events.length) fail("leaves a gap");
      if (seq === 0) accounts.set(run.id, { open: new Map(), finished: new Set() });
      const account = accounts.get(run.id);
      const { open, finished } = account;
      const copying = seq < run.copied;

      if (account.ended && kind !== "run.retried") fail("follows the run's end");
      account.ended = ENDING.test(kind);
      if ((account.ended || kind === "run.continued") && open.size > 0)
        fail(`leaves ${[...open.keys()]} open`);
      if (kind === "run.continued") finished.clear();
      if (kind === "run.retried") for (const id of event.voided) finished.delete(id);
      if (seq > 0 && !copying && OWNERS_ONLY.test(kind) && writer !== run.state.owner)
        fail("is not the owner's");
      if (kind === "run.claimed" && run.state.owner) fail("takes a run that has an owner");
      if (kind === "run.claimed" && world.clock.now() < (account.notBefore ?? 0))
        fail("is ahead of the run's delay");
      if (event.notBefore) account.notBefore = event.notBefore;
      if (account.ended) account.notBefore = 0;

      const [type, how] = kind.split(".");
      if (!("name" in event)) return;
      const known = open.get(op);
      if (how === "started") {
        if (finished.has(op)) fail("repeats finished work");
        if (known && (type !== "step" || known.running)) fail("opens what is open");
        if (type === "step" && event.attempt !== (known?.attempt ?? 0) + 1)
          fail("skips or repeats an attempt");
        if (type === "step" && run.state.paused) fail("starts in a paused run");
        if (!copying && event.parent && !open.has(event.parent)) fail("opens inside something closed");
        if (known?.dueAt > world.clock.now()) fail("is ahead of its backoff");
        open.set(op, { attempt: event.attempt, dueAt: event.dueAt, running: true });
      } else if (!known) fail("concerns nothing that is open");
      else if (how === "retrying" || how === "lost")
        Object.assign(known, { running: false, dueAt: event.dueAt });
      else if (/completed|failed|cancelled/.test(how)) {
        if ((kind === "sleep.completed" || (how === "failed" && event.expired)) && at < known.dueAt)
          fail("is early");
        if (kind === "step.completed" && !(known.running && known.attempt === event.attempt))
          fail("is a stale result");
        open.delete(op);
        // A step's retry builds its groups again, and repeats what failed inside it.
        const inStep = /(step|undo):[^/]*\//.test(op);
        if (inStep ? how === "completed" && type !== "group" : how !== "cancelled") finished.add(op);
      }
    },
  };
}
