// The command that opens each kind of step that the kernel has an operation for.
import type { Host } from "../engine/workflow.ts";
import { checkDepth } from "../kernel/commands/opening.ts";
import type { Opening } from "../kernel/events.ts";
import { checkName } from "../values/check.ts";
import { encode } from "../values/codec.ts";
import { toMs } from "../values/duration.ts";
import { quote, StepwellError } from "../values/errors.ts";
import type { Json } from "../values/json.ts";
import type { Leaf, Read } from "./plan.ts";
import { Time } from "./schema.ts";

/** The last time that a Date can hold. */
const NEVER = 8.64e15;

/** A number or a boolean makes a name. Null, for a path with nothing at it, must not. */
function toName(value: Json, what: string): string {
  return checkName(typeof value === "object" ? value : String(value), what);
}

function toDueTime(value: Json, what: string): number {
  const time = Time.safeParse(value).data;
  if (time === undefined) {
    throw new StepwellError(
      "invalid_time",
      `${what} is ${quote(value)}, which is not a time. Give epoch milliseconds, or an ISO 8601 time with its zone.`,
    );
  }
  const ms = typeof time === "number" ? Math.ceil(time) : Date.parse(time);
  return ms < NEVER ? Math.max(ms, 0) : NEVER;
}

/** Fills in the step's templates now, and gives what submits it. */
export function prepareLeaf(host: Host, step: Leaf, opening: Opening, read: Read): () => void {
  const of = `step ${quote(step.id)}`;
  switch (step.kind) {
    case "task": {
      const { retries, timeoutMs, atMostOnce, sensitive } = step;
      const input = step.input && encode(step.input(read), `The input of ${of}`);
      const task = { type: toName(step.type(read), `type of ${of}`), input, retries, timeoutMs, sensitive };
      return () => host.submit("scheduleTask", { atMostOnce, task, ...opening });
    }
    case "sleep":
    case "sleep_until": {
      const due =
        step.kind === "sleep"
          ? { ms: toMs(step.ms(read), `ms of ${of}`) }
          : { at: toDueTime(step.at(read), `at of ${of}`) };
      return () => host.submit("sleep", { due, ...opening });
    }
    case "wait_event": {
      const event = toName(step.event(read), `event of ${of}`);
      const key = step.key && toName(step.key(read), `key of ${of}`);
      const due = step.timeoutMs && { ms: toMs(step.timeoutMs(read), `timeout_ms of ${of}`) };
      // With one turn for all, signals go to the wait that opened first.
      const wait = { event, key, skipParked: step.skipParked, mode: "open", turn: 0 } as const;
      return () => host.submit("wait", { wait, due, ...opening });
    }
    case "subworkflow": {
      const { pins = {}, input: runInput } = host.state.start;
      checkDepth(host.state, of);
      const { definition: workflow } = step;
      const version = step.version ?? (Object.hasOwn(pins, workflow) ? pins[workflow] : undefined);
      const input = step.input ? encode(step.input(read), `The input of ${of}`) : runInput;
      return () =>
        host.submit("child", { ...opening, workflow, version, input, pins, childId: host.core.ids.run() });
    }
  }
}
