// Runs never change each other. They leave messages, in the commit that gives cause for them.
import type { Payload } from "../values/codec.ts";
import type { Draft } from "./draft.ts";
import type { Outcome, Spent, Start } from "./events.ts";
import { SPACES } from "./records.ts";
import { rootOf } from "./state.ts";

export interface ChildRequest
  extends Pick<Start, "project" | "workflow" | "traceId" | "subject" | "priority" | "maxSteps" | "labels"> {
  version?: number;
  /** For a workflow that no node registers: the program that knows its code. */
  program?: string;
  input: Payload;
  parent: NonNullable<Start["parent"]>;
  keyBase: string;
  deadline?: number;
}

export type Message = { runId: string } & (
  | { type: "startChild"; args: ChildRequest }
  | { type: "cancel"; args: { reason: string; rollback?: boolean } }
  | { type: "childEnded"; args: { op: string; childId: string; outcome: Outcome; spent: Spent } }
);

export function send(draft: Draft, message: Message): void {
  // A child's start and its cancel share a key, so a cancel can never overtake the start: it replaces it.
  const about = message.type === "childEnded" ? `ended/${message.args.childId}` : message.runId;
  draft.followUp(SPACES.message, `${rootOf(draft.state)}/${about}`, JSON.stringify(message));
}
