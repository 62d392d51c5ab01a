// What a workflow's code sees of agents.
import type { Timeout } from "../values/duration.ts";
import type { Schema, SchemaOutput } from "../values/schema.ts";
import type { AgentRuntime } from "./runtime.ts";

export const ALLOWANCES = ["read", "ask", "write", "all"] as const;
export type Allow = (typeof ALLOWANCES)[number];

export interface AgentOptions {
  /** Names the agent, and its conversation, within the run. */
  key: string;
  /** A preset, a name given to `createEngine({ agents })`, or a runtime itself. */
  runtime: "claude" | "codex" | "gemini" | "opencode" | "caller" | (string & {}) | AgentRuntime;
  /** Given once, ahead of the first prompt. */
  instructions?: string;
  /** Default: this process's. */
  cwd?: string;
  /** Default `"read"`. `"ask"` puts anything more to a person, and `"write"` grants edits under `cwd`. */
  allow?: Allow;
}

export interface TurnOptions {
  prompt: string;
  /** From the call, with queueing and nudges included. Default: none of its own. */
  timeout?: Timeout;
  /** `prompt` replaces the nudge's opening line. */
  nudge?: boolean | { prompt?: string };
  /** The turn's name in the journal. Default: the agent's key. */
  label?: string;
}

export interface TurnUsage {
  inputTokens: number;
  outputTokens: number;
  /** Absent when the agent reports none and its model has no known price. */
  costUsd?: number;
}

export type NoAnswer =
  | { kind: "unanswered" | "timed-out" | "blocked" | "cancelled"; reason: string }
  | {
      kind: "failed";
      reason: string;
      /** The same turn may work on an agent that is opened again. */
      retryable: boolean;
      /** What to do, when the agent is not logged in. */
      login?: string;
    };

export type TurnOutcome<Value = string> = { usage: TurnUsage } & (
  | { kind: "answered"; answered: true; value: Value }
  | (NoAnswer & { answered: false })
);

export interface Agent {
  readonly key: string;
  /** Throws `agent_closed` after `close`, or after a turn has timed out or failed. */
  run<const S extends Schema>(
    options: TurnOptions & { schema: S },
  ): Promise<{ outcome: TurnOutcome<SchemaOutput<S>> }>;
  run(options: TurnOptions & { schema?: undefined }): Promise<{ outcome: TurnOutcome }>;
  /** Stops its process. Its unfinished turns end `cancelled`. */
  close(): Promise<void>;
}

export interface Agents {
  /** The same key gives the same agent. Once that has closed, it gives a new one with the same conversation. */
  open(options: AgentOptions): Promise<Agent>;
}

export type PromptKind = "first" | "nudge" | "reply" | "resume";

/** One piece of a turn's transcript. */
export type TranscriptEntry =
  | { type: "prompt"; kind: PromptKind; text: string }
  | { type: "text" | "thought" | "question"; text: string }
  | { type: "tool"; title: string; status: "started" | "completed" | "failed" | "refused"; text?: string }
  | { type: "waiting" | "invalid"; text: string }
  | { type: "answer"; value: unknown };
