// What a flow's run is started with.
import type { Start, Terms } from "../kernel/events.ts";
import type { RunState } from "../kernel/state.ts";
import { byteLength, encode, type Payload } from "../values/codec.ts";
import { StepwellError } from "../values/errors.ts";
import { toJson } from "../values/json.ts";
import type { Sender } from "../values/run.ts";
import { MAX_BODY_BYTES } from "./limits.ts";
import type { FlowRef } from "./types.ts";

export const FLOW_PROTOCOL = "flow";

export interface FlowFacts {
  name: string;
  scope?: string;
  /** A live app's run takes a person's answer only from a browser session. Only a preview's may be fast. */
  stage?: "live" | "preview";
  fast?: boolean;
  build?: string;
  startedBy?: Sender;
}

export interface FlowTerms extends Terms {
  flow: FlowFacts;
}

/** A run that was started without its flow at hand has only its name until a node takes it up. */
export function factsOf(start: Start): FlowFacts {
  return (start as Partial<FlowTerms>).flow ?? { name: start.workflow };
}

export function refOf({ id, start }: RunState): FlowRef {
  const { name, scope, build } = factsOf(start);
  return { project: start.project, scope, flow: name, runId: id, build };
}

/** A flow's workflow, or a run's key, as the rest of the engine knows it. */
export const scoped = (scope: string | undefined, name: string) =>
  scope === undefined ? name : `${scope}/${name}`;

/** An input or an event's body, as the JSON that goes into a call. */
export function bodyText(value: unknown, what: string): Payload {
  // Refuses cycles, and what nests too deep.
  encode(value, what);
  const text = JSON.stringify(toJson(value));
  const bytes = byteLength(text);
  if (bytes <= MAX_BODY_BYTES) return text;
  throw new StepwellError(
    "value_too_large",
    `${what} takes ${bytes} bytes, over the limit of ${MAX_BODY_BYTES} (64 KiB). Store it elsewhere and pass its id.`,
  );
}
