// What steps did to the outside world, as their bodies report it.
import type { Checker } from "../disk.ts";
import type { World } from "../world.ts";

export function checkEffects(world: World): Checker {
  /** By run, the recorded attempts whose bodies have not begun. */
  const recorded = new Map();
  const byKey = new Map();
  const keyOfStep = new Map<string, string>();

  world.onEffects.push((effect) => {
    const { execution, label, op, context, statement } = effect;
    const { runId, node, segment, generation } = execution;
    const { idempotencyKey: key, attempt } = context;
    const fail = (checker, message) =>
      world.fail(checker, `${op} (${label}), attempt ${attempt}, ${message}.`, runId);
    if (!node) return fail("effects", "ran in a dry run");

    const starts = recorded.get(runId) ?? [];
    const index = starts.findLastIndex(
      (start) => start.op === op && start.attempt === attempt && start.writer === node.id,
    );
    if (index < 0) return fail("commit first", "began before it was on disk, or began twice");
    const [start] = starts.splice(index, 1);
    Object.assign(effect, { start, key });
    for (const token of execution.trace.join().match(/(result|event)-\w{10}/g) ?? [])
      if (!world.stored.has(token))
        fail("commit first", `began after the code saw ${token}, which is not on disk`);

    const step = `${runId} ${segment} ${start.keyGeneration} ${label} ${start.name}`;
    // Inside a step, twins in plain branches are numbered by an order that each attempt sets anew.
    const stable = !(statement.name && /step:.*\//.test(op));
    if (stable && (keyOfStep.get(step) ?? key) !== key)
      fail("keys", "has another idempotency key than before");
    keyOfStep.set(step, key);

    const { events } = world.disk.runs.get(runId);
    const earlier = byKey.get(key) ?? [];
    byKey.set(key, [...earlier, effect]);
    for (const other of earlier) {
      // A child that is started again has the keys of the first.
      if (other.execution.runId !== runId) continue;
      if (stable && other.label !== label) fail("keys", `has the idempotency key of ${other.label}`);
      if (other.execution.generation !== generation || other.start.seq > start.seq) continue;
      const between = events.slice(other.start.seq, start.seq);
      const ended = between.find(
        (event) => event.op === op && /completed|failed|retrying|lost|cancelled/.test(event.kind),
      );
      if (ended?.kind === "step.completed") fail("effects", "ran again after it had finished");
      const knownToFail = other.done && ended?.error && !ended.error.message.includes(`"${start.name}"`);
      if (stable && statement.config?.effect && !knownToFail)
        fail("at most once", "ran again though its outcome is unknown");
      const movedOn =
        other.execution.node !== node && between.some(({ kind }) => /released|blocked/.test(kind));
      if (!other.done && !other.statement.body && !movedOn)
        fail("overlap", "began while an earlier attempt was running");
    }
  });

  return {
    event({ id, state }, event, writer) {
      if (event.kind === "step.completed") world.stored.add(/result-\w+/.exec(event.output)?.[0]);
      if (event.kind !== "step.started") return;
      if (event.undoes) world.saw("rollback");
      if (/step:.*\//.test(event.op)) world.saw("nested step");
      recorded.set(id, [
        ...(recorded.get(id) ?? []),
        { ...event, writer, keyGeneration: state.keyGeneration },
      ]);
    },

    end() {
      for (const { done, op, execution } of [...byKey.values()].flat()) {
        // A body that awaits nested operations is dropped with its promises.
        if (!done && !execution.node.crashed && !/nest\d+#\d+$/.test(op))
          world.fail("effects", `The body of ${op} was never aborted.`, execution.runId);
      }
      // Rollbacks go latest first.
      for (const { id, events } of world.disk.runs.values()) {
        const openedAt = new Map();
        let last = Infinity;
        for (const { kind, op, undoes, attempt, seq } of events) {
          if (kind === "run.unwinding") last = Infinity;
          if (kind !== "step.started" || attempt > 1) continue;
          if (!undoes) openedAt.set(op, seq);
          else if (openedAt.get(undoes) < last) last = openedAt.get(undoes);
          else world.fail("rollbacks", `${undoes} is rolled back out of turn, or never began.`, id);
        }
      }
    },
  };
}
