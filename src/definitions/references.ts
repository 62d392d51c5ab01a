// Which paths may be read where.
import { quote } from "../values/errors.ts";
import type { Path } from "./path.ts";
import type { Loop, Position, Step } from "./plan.ts";
import { refusal } from "./refusal.ts";

export const RESULT_FIELDS = ["status", "output", "error"];
const RUN_FIELDS = [
  "id",
  "workflow",
  "version",
  "state",
  "started_at",
  "trace_id",
  "idempotency_key",
  "subject",
];

function fieldsOf(step: Step): string[] {
  if (step.kind === "parallel") return [...RESULT_FIELDS, ...step.branches.keys()];
  const more: Partial<Record<Step["kind"], string[]>> = {
    foreach: ["outputs"],
    loop: ["outputs", "exhausted"],
    wait_event: ["timed_out"],
  };
  return [...RESULT_FIELDS, ...(more[step.kind] ?? [])];
}

function checkField(path: Path, field: string | undefined, of: string, fields: string[]): void {
  if (field === undefined || fields.includes(field)) return;
  throw refusal(
    path.place,
    `in ${quote(path.text)}, ${of} has no ${quote(field)}. It has: ${fields.slice(0, 20).join(", ")}.`,
  );
}

function locate(path: Path, step: Step, reader: Position): Path["target"] {
  const refuse = (why: string) =>
    refusal(path.place, `${quote(path.text)} reads step ${quote(step.id)}, which ${why}`);
  let shared = 0;
  while (shared < step.owners.length && step.owners[shared] === reader.owners[shared]) shared++;
  // What stands for each of them in the list, or the branches, where their ways part.
  const theirs = step.owners[shared] ?? step;
  const ours = reader.owners[shared] ?? reader;
  if (theirs.branch !== ours.branch)
    throw refuse("runs in another branch at the same time. Read it after the parallel.");

  let from = shared;
  let previousPassOf: Loop | undefined;
  if (theirs.order >= ours.order) {
    from = step.owners.findLastIndex((owner, index) => index < shared && owner.kind === "loop");
    if (from < 0) throw refuse("cannot have run by then. Read a step that comes earlier.");
    previousPassOf = step.owners[from] as Loop;
  }
  const each = step.owners.slice(from).find((owner) => owner.kind === "foreach");
  if (each)
    throw refuse(
      `has no one result here: it runs for each item of ${quote(each.id)}. Read steps.${each.id}.outputs after it.`,
    );
  return { step, shared, previousPassOf };
}

/** Refuses a path that nothing could ever be at, and finds the step that it reads. */
export function resolvePath(path: Path, reader: Position, byId: Map<string, Step>): void {
  const { root, keys, place, text } = path;
  const needs = (kind: Step["kind"]) => {
    if (reader.owners.some((owner) => owner.kind === kind)) return;
    throw refusal(place, `${quote(text)} can be read only inside the body of a ${kind}.`);
  };
  if (root === "item" || root === "index") {
    needs("foreach");
  } else if (root === "iter") {
    needs("loop");
    checkField(path, keys[0], "iter", ["index"]);
  } else if (root === "run") {
    checkField(path, keys[0], "run", RUN_FIELDS);
  } else if (root === "steps") {
    const step = byId.get(keys[0] ?? "");
    if (!step)
      throw refusal(place, `${quote(text)} names no step. Write steps.<id>, with the id of an earlier step.`);
    const isBranch = step.kind === "parallel" && step.branches.has(keys[1] ?? "");
    if (!isBranch) checkField(path, keys[1], `step ${quote(step.id)}`, fieldsOf(step));
    path.target = locate(path, step, reader);
  } else if (root !== "input") {
    throw refusal(place, `${quote(text)} must start at input, steps, run, item, index or iter.`);
  }
}
