// The cursor that a retry or a fork goes on from. A definition says exactly what depends on what, so only the
// named step and those that come after it are done again: other branches and items keep their results.
import { isFailed, isSettled, type JournalEvent, type Rewind } from "../kernel/events.ts";
import { operationsIn, type Recorded, refuseUnsure } from "../kernel/rewind.ts";
import type { RunState } from "../kernel/state.ts";
import { quote, StepwellError } from "../values/errors.ts";
import { entryOf, failed, resultOf } from "./cursor.ts";
import { isContainer, type Plan } from "./plan.ts";

// An address alternates between a step's id and the branch, item or pass within it.
const lastOf = (address: string) => address.slice(address.lastIndexOf("/") + 1);

/** Every entry that the cursor ever had, and the results that it had yet to take in. */
function everything(plan: Plan, history: JournalEvent[], ops: Recorded[]): Map<string, string> {
  let entries = new Map<string, string>();
  for (const event of history) {
    if (event.kind === "run.retried") entries = new Map(Object.entries(event.cursor ?? {}));
    if (event.kind !== "cursor.moved") continue;
    for (const [address, entry] of Object.entries(event.set)) if (entry !== null) entries.set(address, entry);
  }
  for (const { opened, closed } of ops) {
    const step = plan.byId.get(opened.name);
    if (!step || isContainer(step) || !closed || !isSettled(closed)) continue;
    const result = resultOf(step, closed) ?? (step.tolerant && isFailed(closed) && failed(closed.error));
    if (result) entries.set(opened.op, entryOf(result));
  }
  return entries;
}

function addressOf(from: string, addresses: Iterable<string>, runId: string): string {
  const steps = [...new Set(addresses)].filter((address) => address.split("/").length % 2 === 1);
  const [id, use = 1] = from.split("#");
  const found =
    steps.includes(from) && from.includes("/")
      ? from
      : steps.filter((address) => lastOf(address) === id)[Number(use) - 1];
  if (found) return found;
  const ids = [...new Set(steps.map(lastOf))].slice(0, 20).map(quote).join(", ");
  throw new StepwellError(
    "step_not_found",
    `Run ${runId} has no step ${quote(from)}. It has: ${ids || "none"}.`,
  );
}

/** Whether what is at `address` still holds when the step at `target` is done again. */
function outlives(plan: Plan, address: string[], target: string[]): boolean {
  const depth = target.findIndex((part, index) => part !== address[index]);
  const [ours, theirs] = [address[depth], target[depth] as string];
  if (ours === undefined) return false;
  if (depth % 2 === 0) return (plan.byId.get(ours)?.order ?? Infinity) < (plan.byId.get(theirs)?.order ?? 0);
  const isLoop = plan.byId.get(target[depth - 1] as string)?.kind === "loop";
  return ours === "" || !isLoop || Number(ours) < Number(theirs);
}

/** The addresses around one, outermost first. */
function* around(address: string): Generator<[prefix: string, depth: number]> {
  for (let end = address.indexOf("/"), depth = 0; end >= 0; end = address.indexOf("/", end + 1))
    yield [address.slice(0, end), depth++];
}

/** The walk had deleted it, or would have: it belongs to a finished container, item or earlier pass. */
function isSpent(plan: Plan, address: string, entries: Map<string, string>): boolean {
  if (address.endsWith("/") && entries.has(address.slice(0, -1))) return true;
  return [...around(address)].some(([prefix, depth]) => {
    if (depth % 2 === 0 || !entries.has(prefix)) return false;
    const container = prefix.slice(0, prefix.lastIndexOf("/"));
    return (
      plan.byId.get(lastOf(container))?.kind !== "loop" ||
      entries.has(`${container}/${Number(lastOf(prefix)) + 1}`)
    );
  });
}

export function rewind(
  plan: Plan,
  state: RunState,
  history: JournalEvent[],
  from: string | undefined,
): Rewind {
  const ops = [...operationsIn(history).values()];
  const entries = everything(plan, history, ops);
  if (from !== undefined) {
    const begun = Array.from(entries.keys(), (address) => address.replace(/\/$/, ""));
    const target = addressOf(from, [...ops.map(({ opened }) => opened.op), ...begun], state.id).split("/");
    for (const address of entries.keys())
      if (!outlives(plan, address.split("/"), target)) entries.delete(address);
  } else if (state.end?.status === "succeeded") {
    entries.clear();
  }
  const stands = ({ opened: { op }, closed }: Recorded) =>
    closed && (entries.has(op) || [...around(op)].some(([prefix]) => entries.has(prefix)));
  const voided = new Set(ops.filter((op) => !stands(op)).map(({ opened }) => opened.op));
  if (from === undefined) refuseUnsure(ops, voided);
  const cursor = Object.fromEntries([...entries].filter(([address]) => !isSpent(plan, address, entries)));
  return { voided: [...voided], cursor };
}
