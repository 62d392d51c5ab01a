// Runs never change each other. They leave messages, in the commit that gives cause for them.
import type { Payload } from "../values/codec.ts";
import type { Draft } from "./draft.ts";
import type { Outcome, Start } from "./events.ts";
import { SPACES } from "./records.ts";
import { rootOf } from "./state.ts";

export interface ChildRequest
  extends Pick<
    Start,
    | "project"
    | "workflow"
    | "traceId"
    | "parentSpanId"
    | "sampled"
    | "traced"
    | "subject"
    | "priority"
    | "maxSteps"
    | "maxCostUsd"
    | "pins"
    | "labels"
  > {
  version?: number;
  /** For a workflow that no node registers: the program that knows its code. */
  program?: string;
  input: Payload;
  parent: NonNullable<Start["parent"]>;
  keyBase: string;
  /** A child that is started again under the same keys has the same seed, which opens its transactions' results. */
  seed?: string;
  deadline?: number;
}

export interface ChildSpent {
  childId: string;
  seq: number;
  /** The child, or the descendant of it, that reported the usage. */
  spenderId: string;
  costUsd: number;
}

export type Message = { runId: string } & (
  | { type: "startChild"; args: ChildRequest; again?: boolean }
  | { type: "cancel"; args: { reason: string; rollback?: boolean } }
  | { type: "childEnded"; args: { op: string; childId: string; outcome: Outcome; steps: number } }
  | { type: "childSpent"; args: ChildSpent }
  | { type: "capSpent"; args: { runId: string; capUsd: number } }
);

export function send(draft: Draft, message: Message): void {
  // A child's start and its cancel share a key, so a cancel can never overtake the start: it replaces it.
  let about = message.runId;
  if (message.type === "childEnded") about = `ended/${message.args.childId}`;
  if (message.type === "childSpent") about = `spent/${message.args.childId}/${message.args.seq}`;
  if (message.type === "capSpent") about = `capped/${message.runId}`;
  draft.followUp(SPACES.message, `${rootOf(draft.state)}/${about}`, JSON.stringify(message));
}
