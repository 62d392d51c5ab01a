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
  deadline?: number;
}

export type Message = { runId: string } & (
  | { type: "startChild"; args: ChildRequest; again?: boolean }
  | { type: "cancel"; args: { reason: string; rollback?: boolean } }
  | { type: "childEnded"; args: { op: string; childId: string; outcome: Outcome; steps: number } }
  | { type: "childSpent"; args: { childId: string; seq: number; costUsd: number } }
);

export function send(draft: Draft, message: Message): void {
  // A child's start and its cancel share a key, so a cancel can never overtake the start: it replaces it.
  let about = message.runId;
  if (message.type === "childEnded") about = `ended/${message.args.childId}`;
  if (message.type === "childSpent") about = `spent/${message.args.childId}/${message.args.seq}`;
  draft.followUp(SPACES.message, `${rootOf(draft.state)}/${about}`, JSON.stringify(message));
}
