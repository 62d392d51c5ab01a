// Which recorded operations still count after a retry, and which a new retry or fork would leave behind.
import { quote, StepwellError } from "../values/errors.ts";
import type { Failure } from "../values/failure.ts";
import {
  type Cancelled,
  isCancelled,
  isCompleted,
  isFailed,
  isOpened,
  isSettled,
  type JournalEvent,
  type Opened,
  type Rewind,
  type Settled,
  type Stamped,
  type StatePatch,
} from "./events.ts";
import { familyOf, occurrenceOf, scopeOf } from "./op-ids.ts";
import type { RunState } from "./state.ts";

/** A segment's events without those that retries have voided. */
export function currentHistory(events: JournalEvent[]): JournalEvent[] {
  let kept: JournalEvent[] = [];
  for (const event of events) {
    if (event.kind === "run.retried") {
      const voided = new Set(event.voided);
      // Notes of the code carry a position, which must not silence what the code now says afresh.
      kept = kept.filter((old) =>
        "name" in old ? !voided.has(old.op) : old.kind !== "run.unwinding" && !("position" in old),
      );
    }
    kept.push(event);
  }
  return kept;
}

export interface Recorded {
  opened: Stamped<Opened>;
  closed?: Settled | Stamped<Cancelled>;
}

export function operationsIn(history: JournalEvent[]): Map<string, Recorded> {
  const ops = new Map<string, Recorded>();
  for (const event of history) {
    const known = "name" in event ? ops.get(event.op) : undefined;
    if (known && (isSettled(event) || isCancelled(event))) known.closed = event;
    else if (known && isOpened(event)) known.closed = undefined;
    else if (isOpened(event)) ops.set(event.op, { opened: event });
  }
  return ops;
}

const closedSeq = (op: Recorded) => op.closed?.seq ?? Infinity;
const errorOf = ({ closed }: Recorded) => (closed && isFailed(closed) ? closed.error : undefined);
const isSame = (a: Failure | undefined, b: Failure) => a?.name === b.name && a.message === b.message;
const isUndo = ({ opened }: Recorded) => "undoes" in opened && opened.undoes !== undefined;

export function named(ops: Recorded[], from: string, runId: string): Recorded {
  const found =
    ops.find(({ opened }) => opened.op === from) ??
    ops.find(({ opened }) => opened.name === from || `${opened.name}#${occurrenceOf(opened.op)}` === from);
  if (found) return found;
  const names = [...new Set(ops.map(({ opened }) => quote(opened.name)))].slice(0, 20).join(", ");
  throw new StepwellError(
    "step_not_found",
    `Run ${runId} has no step ${quote(from)}. It has: ${names || "none"}.`,
  );
}

/** The operation whose failure ended the run, if one did. */
function culprit(ops: Recorded[], error: Failure): Recorded | undefined {
  const failed = ops.filter(errorOf).sort((a, b) => closedSeq(b) - closedSeq(a));
  let found = failed.find((op) => isSame(errorOf(op), error));
  // A group fails with the error of an item, so look inside.
  for (const op of failed) {
    if (
      found?.opened.kind === "group.started" &&
      op.opened.parent === found.opened.op &&
      isSame(errorOf(op), error)
    )
      found = op;
  }
  // Otherwise the last failure, provided that no step was begun in answer to it.
  const [last] = failed;
  const answered = ops.some(
    ({ opened }) => opened.kind.startsWith("step.") && last && opened.seq > closedSeq(last),
  );
  return found ?? (answered ? undefined : last);
}

function startingPoints(state: RunState, ops: Recorded[], from: string | undefined): Recorded[] {
  if (from !== undefined) return [named(ops, from, state.id)];
  const { end } = state;
  if (end?.status === "succeeded") return ops;
  const unanswered = ops.filter(({ closed }) => closed && "unanswered" in closed && closed.unanswered);
  const failed = end?.status === "failed" || end?.status === "stopped" ? culprit(ops, end.error) : undefined;
  return failed ? [failed, ...unanswered] : unanswered;
}

function refuseRenumbering(ops: Recorded[], first: Recorded, voided: Set<string>): void {
  const scope = ops.filter((op) => scopeOf(op.opened.op) === scopeOf(first.opened.op));
  const cut = closedSeq(first);
  const rivals = scope.filter((op) => op !== first && op.opened.seq < cut && closedSeq(op) > cut);
  // Steps are numbered in the order asked, so a branch that now lags would take another's numbers and keys.
  const later = scope.filter(
    (op) => voided.has(op.opened.op) && op.opened.seq > cut && op.opened.kind.startsWith("step."),
  );
  const counts = new Map<string, number>();
  for (const op of later) counts.set(familyOf(op.opened.op), (counts.get(familyOf(op.opened.op)) ?? 0) + 1);
  const twins = rivals.some((op) => familyOf(op.opened.op) === familyOf(first.opened.op));
  const clash =
    rivals.length > 0 && later.find((op) => twins || (counts.get(familyOf(op.opened.op)) ?? 0) > 1);
  if (!clash) return;
  throw new StepwellError(
    "retry_ambiguous",
    `Retrying from ${quote(first.opened.name)} could renumber the steps named ${quote(clash.opened.name)} in concurrent branches, and so swap their idempotency keys. Retry from a step before the branches, or fork the run.`,
  );
}

export function refuseUnsure(ops: Recorded[], voided: Set<string>): void {
  const unsure = ops.find(
    ({ opened, closed }) => voided.has(opened.op) && closed && "uncertain" in closed && closed.uncertain,
  );
  if (!unsure) return;
  throw new StepwellError(
    "outcome_unknown",
    `Step ${quote(unsure.opened.name)} runs at most once and may have had its effect. If it should run again, name it as the step to retry from.`,
  );
}

/** A step that merely began after the starting point is done again too, which these must not be unasked. */
function refuseRepeat(ops: Recorded[], first: Recorded, voided: Set<string>): void {
  const done = ops.find(
    ({ opened, closed }) =>
      voided.has(opened.op) &&
      "atMostOnce" in opened &&
      opened.atMostOnce &&
      closed &&
      isCompleted(closed) &&
      !closed.unanswered,
  );
  if (!done) return;
  throw new StepwellError(
    "retry_ambiguous",
    `Step ${quote(done.opened.name)} runs at most once and has succeeded, but a retry from ${quote(first.opened.name)} may run it again. If it may, name ${quote(first.opened.name)} as the step to retry from.`,
  );
}

/** The run's state without what voided steps merged into it. */
export function stateAfter(history: JournalEvent[], { voided }: Rewind): StatePatch | undefined {
  const left = new Set(voided);
  const entries = history.flatMap((event) =>
    isCompleted(event) && event.state && !left.has(event.op) ? Object.entries(event.state) : [],
  );
  return entries.length > 0 ? Object.fromEntries(entries) : undefined;
}

/** `history` is the current history. A fork has keys of its own, so it need not fear renumbering. */
export function planRewind(
  state: RunState,
  history: JournalEvent[],
  from: string | undefined,
  forking = false,
): Rewind {
  const byId = operationsIn(history);
  const all = [...byId.values()];
  const ops = all.filter((op) => !isUndo(op));
  const undone = all.flatMap(({ opened }) => ("undoes" in opened && byId.get(opened.undoes ?? "")) || []);
  const targets = [...startingPoints(state, ops, from), ...undone];
  const first = targets.reduce<Recorded | undefined>(
    (a, b) => (a && closedSeq(a) <= closedSeq(b) ? a : b),
    undefined,
  );

  const voided = new Set<string>();
  const leave = (op: Recorded | undefined): void => {
    if (!op || voided.has(op.opened.op)) return;
    voided.add(op.opened.op);
    leave(byId.get(op.opened.parent ?? ""));
  };
  for (const op of targets) leave(op);
  // Whatever opened after the starting point settled may depend on it.
  for (const op of all) if (isUndo(op) || (first && op.opened.seq > closedSeq(first))) leave(op);
  // A step or group that is asked for by name is done again whole, and so is one that was rolled back.
  const whole = new Set((from === undefined ? undone : targets).map(({ opened }) => opened.op));
  for (const op of all) {
    const { parent, op: id } = op.opened;
    const cutOff = !op.closed || (isCancelled(op.closed) && (parent === undefined || voided.has(parent)));
    if (parent !== undefined && whole.has(parent)) whole.add(id);
    if (cutOff || whole.has(id)) leave(op);
  }

  if (from === undefined) refuseUnsure(all, voided);
  const newKeys = undone.length > 0 || undefined;
  if (first && !forking && !newKeys) {
    refuseRenumbering(ops, first, voided);
    if (from === undefined) refuseRepeat(ops, first, voided);
  }
  // A child that failed or was cut off has finished steps of its own, which a new child would repeat.
  const cut = first ? closedSeq(first) : Infinity;
  const children = (forking || newKeys ? [] : history).flatMap((event) =>
    event.kind === "child.started" && voided.has(event.op) && !whole.has(event.op) && event.seq < cut
      ? [[event.op, { runId: event.childId, request: event.request }] as const]
      : [],
  );
  return {
    voided: [...voided],
    newKeys,
    children: children.length > 0 ? Object.fromEntries(children) : undefined,
  };
}
