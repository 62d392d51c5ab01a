// The caps on a run's steps and cost. A cap bounds the run together with its descendants.
import { quote } from "../../values/errors.ts";
import { MAX_STEPS } from "../../values/limits.ts";
import type { Usage } from "../../values/run.ts";
import type { Draft } from "../draft.ts";
import { type ChildSpent, send } from "../messages.ts";
import { SPACES } from "../records.ts";
import type { RunState } from "../state.ts";
import { beginUnwinding, failure } from "./closing.ts";

/** What the other runs under one cap have spent and set aside, as loaded just before. */
export interface BudgetFacts {
  capUsd: number;
  spentUsd: number;
  reservedUsd: number;
}

/** The value of a `spend` record. */
export interface Spend extends Usage {
  project: string;
  workflow: string;
  at: number;
}

/** Sums of prices are not exact, and a cap must not turn on the last bit. */
const EPSILON_USD = 1e-9;

const dollars = (usd: number) => `$${Number(usd.toFixed(6))}`;

function failRun(draft: Draft, code: string, message: string): false {
  const { end, unwinding } = draft.state;
  if (!end && !unwinding)
    beginUnwinding(draft, { status: "failed", error: failure("StepwellError", code, message) });
  return false;
}

function overspent(draft: Draft, capUsd: number, detail: string): false {
  const { cursor, protocol } = draft.state.start;
  const option = cursor && !protocol ? "max_cost_usd" : "maxCostUsd";
  return failRun(
    draft,
    "max_cost_usd",
    `The run reached max_cost_usd, its cap of ${dollars(capUsd)}: ${detail}. Raise limits.${option} for new runs, or fork this one: a fork keeps its results, and may spend as much again.`,
  );
}

/** Fails the run, and says false, when it is past a cap. `next` is what is about to begin, which needs room too. */
export function withinCaps(draft: Draft, next?: "step" | "attempt"): boolean {
  const { steps, descendantSteps, costUsd, start, unwinding } = draft.state;
  // Rollbacks run whatever was spent.
  if (unwinding) return true;
  const { maxSteps = Infinity, maxCostUsd = Infinity } = start;
  const own = steps + (next === "step" ? 1 : 0);
  if (own > MAX_STEPS || own + descendantSteps > maxSteps) {
    // A run that resumes from a cursor was not written in code.
    const remedy = start.cursor
      ? "Raise limits.max_steps, or split the work among runs."
      : "Raise limits.maxSteps, or go on in a fresh segment with continueAsNew.";
    const message = `The run reached max_steps, its limit of ${Math.min(maxSteps, MAX_STEPS)} steps. ${remedy}`;
    return failRun(draft, "max_steps", message);
  }
  return (
    costUsd <= maxCostUsd + (next ? -EPSILON_USD : EPSILON_USD) ||
    overspent(draft, maxCostUsd, `${dollars(costUsd)} is spent`)
  );
}

const leftOf = ({ ownCostUsd }: RunState, { capUsd, spentUsd }: BudgetFacts) =>
  capUsd - spentUsd - ownCostUsd + EPSILON_USD;

/** Other runs spend from a cap of this one's, so its own journal cannot say what is left. */
export function sharesCap({ start, hasChildren, unwinding }: RunState): boolean {
  return start.maxCostUsd !== undefined && !unwinding && Boolean(hasChildren || start.parent?.budgets);
}

/** The facts of a cap that no other run spends from. */
export function unsharedBudget({ start, hasChildren }: RunState): BudgetFacts[] | undefined {
  if (hasChildren || start.parent?.budgets) return undefined;
  return [{ capUsd: start.maxCostUsd ?? Infinity, spentUsd: 0, reservedUsd: 0 }];
}

/** Whether `usd` is left under every cap, but other reservations are in the way. */
export function mustWait(state: RunState, usd: number, budgets: BudgetFacts[]): boolean {
  return (
    usd > 0 &&
    budgets.every((budget) => usd <= leftOf(state, budget)) &&
    budgets.some((budget) => usd > leftOf(state, budget) - budget.reservedUsd - state.ops.reservedUsd)
  );
}

/** Whether a step may set `usd` aside now, must wait for other reservations to end, or never can. */
export function checkReservation(
  draft: Draft,
  name: string,
  usd: number,
  budgets = unsharedBudget(draft.state),
): "now" | "wait" | "never" {
  // It has begun a child since it asked, so it must read the shares.
  if (!budgets) return "wait";
  const { ownCostUsd } = draft.state;
  const left = (budget: BudgetFacts) => leftOf(draft.state, budget);
  const empty = budgets.find((budget) => left(budget) < 2 * EPSILON_USD);
  if (empty) overspent(draft, empty.capUsd, `${dollars(empty.spentUsd + ownCostUsd)} is spent`);
  if (empty || usd === 0) return empty ? "never" : "now";
  const spent = budgets.find((budget) => usd > left(budget));
  if (!spent) return mustWait(draft.state, usd, budgets) ? "wait" : "now";
  overspent(
    draft,
    spent.capUsd,
    `step ${quote(name)} reserves ${dollars(usd)}, and ${dollars(Math.max(0, left(spent)))} is left`,
  );
  return "never";
}

function tellParent(draft: Draft, spenderId: string, costUsd: number | undefined): void {
  const { id, seq, start } = draft.state;
  if (start.parent && costUsd)
    send(draft, {
      type: "childSpent",
      runId: start.parent.runId,
      args: { childId: id, seq, spenderId, costUsd },
    });
}

/** Records usage as it is reported, so that it counts however its attempt ends. No `costUsd`: the model has no price. */
export function spend(
  draft: Draft,
  { op, attempt, usage }: { op: string; attempt: number; usage: Usage },
): void {
  const { id, seq, start, costUsd } = draft.state;
  const { project, workflow, maxCostUsd } = start;
  draft.emit({ kind: "usage", op, attempt, usage });
  const value = JSON.stringify({ ...usage, project, workflow, at: draft.now } satisfies Spend);
  draft.change({ space: SPACES.spend, key: `${id}/${seq}`, value, dueAt: draft.now + 1000 });
  tellParent(draft, id, usage.costUsd);
  if (maxCostUsd === undefined) return;
  if (usage.costUsd === undefined) {
    const message = `The model ${quote(usage.model)} has no known price, so max_cost_usd cannot be kept. Give one in createEngine({ prices }), or report costUsd.`;
    failRun(draft, "unpriced_model", message);
  } else if (costUsd > maxCostUsd) {
    // The report that crosses the cap lets its step finish, so that what was paid for is kept. The next does not.
    withinCaps(draft);
  }
}

export function childSpent(draft: Draft, { childId, spenderId, costUsd }: ChildSpent): void {
  const { state } = draft;
  if (state.seq === 0) return;
  draft.emit({ kind: "child.spent", childId, costUsd });
  tellParent(draft, spenderId, costUsd);
  const { maxCostUsd: capUsd = Infinity } = state.start;
  // Ending a run cancels its children, but not the detached ones, which its cap still bounds.
  if (state.end && state.costUsd > capUsd - EPSILON_USD)
    send(draft, { type: "capSpent", runId: spenderId, args: { runId: state.id, capUsd } });
  withinCaps(draft);
}

/** The cap of `runId`, an ancestor, is spent. */
export function capSpent(draft: Draft, { runId, capUsd }: { runId: string; capUsd: number }): void {
  if (draft.state.seq > 0) overspent(draft, capUsd, `it is spent by the tree of ${runId}`);
}
