// The only code that changes a run's state. Commands and loads both go through it.
import type { Ending } from "../values/run.ts";
import {
  isCancelled,
  isOpened,
  isSettled,
  type JournalEvent,
  type Opened,
  type Settled,
  type Stamped,
  type StatePatch,
  typeOf,
} from "./events.ts";
import type { Operation, Step } from "./operations.ts";
import { type RunState, sharedLengthAfter } from "./state.ts";

export function apply(state: RunState, event: JournalEvent): void {
  if (event.seq !== state.seq)
    throw new Error(`The journal of ${state.id} has event ${event.seq} where ${state.seq} belongs.`);
  state.seq++;
  state.updatedAt = Math.max(state.updatedAt, event.at);
  if (isOpened(event)) open(state, event);
  else if (isSettled(event)) settle(state, event);
  else if (isCancelled(event)) state.ops.delete(operation(state, event.op));
  else if ("name" in event) changeOperation(state, event, operation(state, event.op));
  else changeRun(state, event);
}

function operation(state: RunState, id: string): Operation {
  const op = state.ops.get(id);
  if (!op) throw new Error(`The journal of ${state.id} changes ${id}, which is not open.`);
  return op;
}

function wake(state: RunState, event: JournalEvent): void {
  state.awakeSince ??= event.at;
  state.wokenSeq = event.seq;
  state.caughtUp = false;
}

function merge(state: RunState, patch: StatePatch): void {
  state.sharedLength = sharedLengthAfter(state, patch);
  state.shared ??= new Map();
  for (const [key, value] of Object.entries(patch)) state.shared.set(key, value);
}

const NO_STATE = { shared: undefined, sharedLength: 0 };

function open(state: RunState, event: Stamped<Opened>): void {
  const known = state.ops.get(event.op);
  const op: Operation = known ?? {
    id: event.op,
    type: typeOf(event),
    name: event.name,
    parent: event.parent,
    openedAt: event.at,
    seq: event.seq,
  };
  const change: Partial<Operation> = known ? { seq: event.seq } : op;
  if (event.kind === "step.scheduled") {
    const { atMostOnce, task } = event;
    change.step = { status: "pending", attempt: 0, failures: 0, since: event.at, atMostOnce, task };
  } else if (event.kind === "step.started") {
    const { attempt, lease, atMostOnce, reserveUsd, at } = event;
    if (event.undoable) state.undoable = true;
    const step: Step = {
      status: "running",
      attempt,
      failures: 0,
      since: at,
      atMostOnce,
      begun: !lease,
      lease,
      reserveUsd,
    };
    if (event.agent !== undefined) step.turn = true;
    change.step = op.step
      ? Object.assign({}, op.step, step, { failures: op.step.failures, atMostOnce: op.step.atMostOnce })
      : step;
    if (op.step?.task?.timeoutMs !== undefined) change.dueAt = at + op.step.task.timeoutMs;
  } else if (event.kind === "child.started") {
    change.child = { runId: event.childId, detached: event.detached };
    delete state.earlierChildren?.[event.op];
    state.hasChildren = true;
  } else {
    change.dueAt = event.dueAt;
    if (event.kind === "wait.started") change.wait = event.wait;
  }
  if (known) state.ops.update(op, change);
  else state.ops.add(op);
  if (!known && op.step) state.steps++;
}

function settle(state: RunState, event: Settled): void {
  const op = operation(state, event.op);
  state.ops.delete(op);
  if ("buffered" in event) {
    const index = state.buffer.findIndex((signal) => signal.event === op.wait?.event);
    state.bufferLength -= state.buffer.splice(index, 1)[0]?.payload.length ?? 0;
  }
  if ("state" in event && event.state) merge(state, event.state);
  state.descendantSteps += event.steps ?? 0;
  state.crashes = 0;
  state.unseen?.push(event);
  wake(state, event);
}

function changeOperation(state: RunState, event: JournalEvent, op: Operation): void {
  const step = op.step as Step;
  const rest = (status: Step["status"], more?: Partial<Step>, dueAt?: number) =>
    state.ops.update(op, {
      dueAt,
      step: {
        ...step,
        status,
        since: event.at,
        lease: undefined,
        begun: false,
        streaming: step.turn === true && step.streaming,
        costUsd: undefined,
        spentAt: undefined,
        ...more,
      },
    });
  switch (event.kind) {
    case "step.retrying":
      rest(
        "backoff",
        { failures: step.failures + 1, lastError: { ...event.error, thrown: undefined } },
        event.dueAt,
      );

      state.crashes = 0;
      break;
    case "step.lost":
    case "step.due":
      rest("pending");
      if (!step.task) wake(state, event);
      break;
    case "step.begun":
      step.begun = true;
      break;
    case "step.streaming":
      step.streaming = state.hasStreamed = true;
      break;
    case "step.noted":
      step.notes = { ...step.notes, [event.note]: event.value };
      break;
    case "wait.changed":
      state.ops.update(op, { wait: op.wait && { ...op.wait, mode: event.mode, missed: event.missed } });
      break;
  }
}

function disown(state: RunState, keptSlots = 0): void {
  state.owner = undefined;
  state.slots = state.slots.slice(0, keptSlots);
  state.reserved = undefined;
}

function changeRun(state: RunState, event: JournalEvent): void {
  switch (event.kind) {
    case "run.started":
      state.start = event;
      state.createdAt = state.generationAt = event.at;
      state.notBefore = event.notBefore;
      state.deadline = event.deadline;
      if (event.cursor) Object.assign(state, { cursor: new Map(), unseen: [] });
      applyTimeout(state);
      wake(state, event);
      break;
    case "run.prepared":
      state.start = { ...state.start, ...event, unprepared: false };
      applyTimeout(state);
      disown(state);
      break;
    case "run.debounced":
      if (state.start.subject !== undefined && state.start.subject !== event.subject) {
        state.earlierSubjects = [...new Set([...(state.earlierSubjects ?? []), state.start.subject])];
      }
      state.start = {
        ...state.start,
        input: event.input,
        gates: event.gates,
        deadline: event.deadline,
        subject: event.subject,
        priority: event.priority,
      };
      state.deadline = event.deadline;
      state.notBefore = event.notBefore;
      applyTimeout(state);
      break;
    case "run.due":
      state.notBefore = undefined;
      state.awakeSince = event.at;
      break;
    case "run.admitted":
      if (event.slot) state.slots = [...state.slots, event.slot];
      else Object.assign(state, { reserved: event.reserved, ratePassed: !event.reserved });
      break;
    case "run.claimed":
      state.owner = event.node;
      state.epoch++;
      break;
    case "run.idle":
      state.awakeSince = undefined;
      state.caughtUp = true;
      state.crashes = 0;
      // A step that awaits operations nested in it has a body in its owner's memory.
      if (state.ops.running === 0) state.owner = undefined;
      if (state.ops.tasks === 0) state.slots = state.slots.slice(0, state.start.holdSlots ?? 0);
      break;
    case "run.caught_up":
      state.caughtUp = true;
      break;
    case "run.released":
      disown(state, state.start.holdSlots);
      if (event.crashed) state.crashes++;
      wake(state, event);
      break;
    case "run.paused":
    case "run.resumed":
      state.paused = event.kind === "run.paused";
      if (state.paused && !state.owner) disown(state, state.start.holdSlots);
      break;
    case "run.blocked":
      state.blocked = { reason: event.reason, byCode: event.byCode, at: event.at };
      disown(state);
      break;
    case "run.unblocked":
      state.blocked = undefined;
      state.crashes = 0;
      wake(state, event);
      break;
    case "run.woken":
      wake(state, event);
      break;
    case "run.forked":
      state.forkedSeq = event.seq;
      wake(state, event);
      break;
    case "run.unwinding":
      state.unwinding = event.outcome;
      state.paused = false;
      wake(state, event);
      break;
    case "run.continued":
      state.earlierChildren = undefined;
      state.start = { ...state.start, input: event.input, seed: event.seed, fork: undefined };
      Object.assign(state, {
        ...NO_STATE,
        segment: state.segment + 1,
        segmentSeq: event.seq,
        steps: 0,
        descendantSteps: 0,
      });
      wake(state, event);
      break;
    case "run.retried":
      Object.assign(state, {
        end: undefined,
        generation: event.generation,
        deadline: event.deadline,
        crashes: 0,
      });
      Object.assign(state, { ...NO_STATE, steps: 0, descendantSteps: 0, awakeSince: event.at });
      if (event.state) merge(state, event.state);
      state.earlierChildren = event.children && { ...event.children };
      if (event.places) state.start = { ...state.start, places: event.places };
      state.generationSeq = event.seq;
      state.generationAt = event.at;
      if (event.newKeys) state.keyGeneration = event.generation;
      if (event.cursor) Object.assign(state, { cursor: new Map(Object.entries(event.cursor)), unseen: [] });
      wake(state, event);
      break;
    case "run.progress":
      state.progress = event.progress;
      break;
    case "cursor.moved":
      for (const [key, value] of Object.entries(event.set)) {
        if (value === null) state.cursor?.delete(key);
        else state.cursor?.set(key, value);
      }
      state.unseen = state.unseen?.filter((settled) => settled.seq > event.position);
      break;
    case "usage": {
      const { costUsd = 0 } = event.usage;
      const step = state.ops.get(event.op)?.step;
      state.ownCostUsd += costUsd;
      state.costUsd += costUsd;
      if (step?.status === "running")
        Object.assign(step, { costUsd: (step.costUsd ?? 0) + costUsd, spentAt: event.at });
      break;
    }
    case "child.spent":
      state.costUsd += event.costUsd;
      break;
    case "signal.buffered":
      state.buffer.push(event.signal);
      state.bufferLength += event.signal.payload.length;
      break;
    case "run.succeeded":
      end(state, { status: "succeeded", output: event.output, at: event.at });
      break;
    case "run.failed":
    case "run.timed_out":
    case "run.stopped":
    case "run.cancelled":
      end(state, {
        status: event.kind.slice(4) as Exclude<Ending, "succeeded">,
        error: event.error,
        at: event.at,
      });
      break;
  }
}

/** A run's timeout counts from when it may begin. A deadline that its caller gave stands instead. */
function applyTimeout(state: RunState): void {
  const { timeoutMs, deadline } = state.start;
  if (timeoutMs !== undefined && deadline === undefined)
    state.deadline = (state.notBefore ?? state.createdAt) + timeoutMs;
}

function end(state: RunState, outcome: RunState["end"]): void {
  state.end = outcome;
  state.unwinding = state.blocked = state.awakeSince = state.notBefore = undefined;
  state.paused = false;
  disown(state);
}
