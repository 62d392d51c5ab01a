// Where a run of a definition stands. The cursor maps addresses to what is done there:
//   `pay`, `each/3/fetch`   a step's result; the address is also the id of its operation
//   `each/3`, `poll/0`      the output of a finished item or pass, which replaces the entries under it
//   `each/`                 a container that has begun, with the items of a `foreach`
// What has no entry is either open in the journal or still to come.
import { isCompleted, type Settled } from "../kernel/events.ts";
import { decode, type Payload } from "../values/codec.ts";
import type { Failure } from "../values/failure.ts";
import { type Json, toJson } from "../values/json.ts";
import { type Container, isContainer, type Leaf, type Step } from "./plan.ts";

export interface Result {
  status: "succeeded" | "failed" | "skipped";
  output?: Payload;
  error?: Failure;
  /** The items of a `foreach`, or the passes that a loop began. */
  count?: number;
  exhausted?: boolean;
  timedOut?: boolean;
}

/** An output is kept as it is, since putting it in JSON would escape it once more. */
const OUTPUT = "=";

export function entryOf(result: Result): string {
  return result.output === undefined ? JSON.stringify(result) : OUTPUT + result.output;
}

export function failed({ name, message, code }: Failure): Result {
  return { status: "failed", error: { name, message, code } };
}

/** Nothing, when the operation failed and that is for `on_error` to decide. */
export function resultOf(step: Leaf, event: Settled): Result | undefined {
  if (isCompleted(event)) return { status: "succeeded", output: event.signal?.payload ?? event.output ?? "" };
  const mayGoOn = step.kind === "wait_event" && step.mayTimeOut && event.expired;
  return mayGoOn ? { status: "succeeded", timedOut: true } : undefined;
}

/** Definitions see stored values as plain JSON. */
export function jsonOf(payload: Payload | undefined): Json {
  const value = decode(payload);
  return payload && payload[0] !== "~" ? (value as Json) : toJson(value);
}

export class Cursor {
  private readonly entries: Map<string, string>;
  /** Since the last move. Null deletes. */
  private changes = new Map<string, string | null>();
  /** Keys that only `changes` has, which can be deleted without a trace. */
  private readonly unsaved = new Set<string>();
  private readonly views = new Map<string, Record<string, Json>>();

  constructor(entries: Map<string, string> | undefined) {
    this.entries = new Map(entries);
  }

  has(address: string): boolean {
    return this.entries.has(address);
  }

  result(address: string): Result | undefined {
    const entry = this.entries.get(address);
    if (entry === undefined) return undefined;
    return entry[0] === OUTPUT ? { status: "succeeded", output: entry.slice(1) } : JSON.parse(entry);
  }

  record(address: string, result: Result): void {
    if (!this.entries.has(address)) this.unsaved.add(address);
    const entry = entryOf(result);
    this.entries.set(address, entry);
    this.changes.set(address, entry);
  }

  delete(address: string): void {
    this.views.delete(address);
    if (!this.entries.delete(address)) return;
    if (this.unsaved.delete(address)) this.changes.delete(address);
    else this.changes.set(address, null);
  }

  /** Deletes what finished `steps` left under `prefix`. */
  forget(steps: Step[], prefix: string): void {
    for (const step of steps) {
      const address = prefix + step.id;
      const count = (isContainer(step) && this.result(address)?.count) || 0;
      if (step.kind === "parallel") {
        for (const [name, branch] of step.branches) this.forget(branch, `${address}/${name}/`);
      } else if (isContainer(step)) {
        for (let index = 0; index < count; index++) {
          this.forget(step.body, `${address}/${index}/`);
          this.delete(`${address}/${index}`);
        }
      }
      this.delete(`${address}/`);
      this.delete(address);
    }
  }

  takeChanges(): Record<string, string | null> | undefined {
    const { changes } = this;
    if (changes.size === 0) return undefined;
    this.changes = new Map();
    this.unsaved.clear();
    return Object.fromEntries(changes);
  }

  /** What `steps.<id>` holds. It is built once, however many items read it. */
  view(step: Step, address: string): Record<string, Json> | null {
    const known = this.views.get(address);
    const result = known ? undefined : this.result(address);
    if (!result) return known ?? null;
    let view: Record<string, Json> = {
      status: result.status,
      output: jsonOf(result.output),
      error: result.error ? toJson(result.error) : null,
    };
    if (step.kind === "wait_event") view.timed_out = result.timedOut ?? false;
    else if (isContainer(step) && result.status !== "skipped")
      view = { ...view, ...this.contents(step, address, result) };
    this.views.set(address, view);
    return view;
  }

  /** A list of steps stands for the last of them that was not skipped. */
  last(steps: Step[], prefix: string): Step {
    return (
      steps.findLast(({ id }) => this.result(prefix + id)?.status !== "skipped") ?? (steps.at(-1) as Step)
    );
  }

  private contents(
    step: Container,
    address: string,
    { count = 0, exhausted = false }: Result,
  ): Record<string, Json> {
    if (step.kind === "parallel") {
      const branches = Array.from(step.branches, ([name, steps]) => {
        const last = this.last(steps, `${address}/${name}/`);
        return [name, this.view(last, `${address}/${name}/${last.id}`)] as const;
      });
      const output = Object.fromEntries(branches.map(([name, view]) => [name, view?.output ?? null]));
      return { ...Object.fromEntries(branches), output };
    }
    const outputs = Array.from({ length: count }, (_, index) =>
      jsonOf(this.result(`${address}/${index}`)?.output),
    );
    return { outputs, output: outputs, ...(step.kind === "loop" && { exhausted }) };
  }
}
