// What a runtime gives the engine, and gets from it. A runtime only carries messages: checking answers,
// nudges, deadlines and recovery are the engine's.
import type { StepBody, StepConfig } from "../code/types.ts";
import type { Usage } from "../values/run.ts";
import type { Allow, NoAnswer, PromptKind, TranscriptEntry } from "./types.ts";

export interface AgentRuntime {
  /** A session is resumed only by a runtime of the same name. */
  readonly name: string;
  /** Its agents may go on working after they stop talking, so they get a quiet period and time to react. */
  readonly lingers?: boolean;
  /** It cannot tell when its agent stops, so a turn is nudged only if it asks to be, and otherwise waits. */
  readonly patient?: boolean;
  open(setup: SessionSetup): Session | Promise<Session>;
}

export interface SessionSetup {
  readonly key: string;
  readonly instructions?: string;
  readonly cwd: string;
  readonly allow: Allow;
  /** The W3C trace context of the turn that opens the session. */
  readonly traceparent: string;
  /** The `id` of the session to go on with. */
  readonly resume?: string;
  /** Aborted when the session must end, with all that it started. */
  readonly signal: AbortSignal;
  /** Says that the session has ended by itself, so that the next prompt opens another. */
  lost(): void;
  /** The turn being served, if any. */
  turn(): Turn | undefined;
  /** What this runtime has had `Turn.remember` store for this agent. */
  memory(): unknown[];
  /** An MCP server on loopback whose tools reach the turn being served. It calls `listed` when they are read. */
  mcp(listed?: () => void): Promise<{ name: string; url: string; token: string }>;
}

export interface Session {
  /** On disk before the first prompt. */
  readonly id?: string;
  /** It knows the conversation so far. Otherwise its first prompt begins with the transcript. */
  readonly remembers: boolean;
  /** It has dealt with `instructions`. Otherwise they lead its first prompt, unless it remembers. */
  readonly instructed?: boolean;
  /** How its agent is told to answer. */
  readonly answersBy: readonly ("tools" | "shell")[];
  /** Resolves when the agent stops talking. With a `NoAnswer`, that ends the turn. */
  prompt(message: { kind: PromptKind; text: string }, turn: Turn): Promise<NoAnswer | undefined>;
}

/** What the agent is told of a call that it made. */
export interface Receipt {
  accepted: boolean;
  message: string;
}

export interface Action {
  kind: "read" | "edit" | "execute" | "other";
  title: string;
  /** For an edit. */
  paths?: string[];
  /** A shell command line, for `execute`. */
  command?: string;
  input?: unknown;
}

/** One attempt of a turn. */
export interface Turn {
  /** The same for every attempt. */
  readonly id: string;
  readonly prompt: string;
  readonly label: string;
  /** An answer has been accepted or a question asked, so the agent has nothing more to do for now. */
  readonly done: boolean;
  submit(result: unknown): Promise<Receipt>;
  wait(reason: unknown, timeout?: unknown): Promise<Receipt>;
  ask(question: unknown): Promise<Receipt>;
  /** Whether the agent may do this. It may take as long as a person does. */
  permits(action: Action): Promise<boolean>;
  /** Adds to the transcript, and to the run's stream unless the runtime has `streamed` it already. */
  say(entry: TranscriptEntry, streamed?: boolean): void;
  /** Names what cut its latest reply short, if anything did, for the reason of a turn without an answer. */
  stoppedBy(limit: string | undefined): void;
  spend(usage: Usage): void;
  remember(value: unknown): void;
  /** A step inside the turn. After a crash, the same name and number give its recorded result. */
  step<Output>(name: string, number: number, config: StepConfig, body: StepBody<Output>): Promise<Output>;
}

/** Thrown by a runtime to end the turn `failed`, for a cause that asking again will not cure. */
export class AgentFailure extends Error {
  readonly login?: string;

  constructor(reason: string, login?: string) {
    super(login ? `${reason} ${login}` : reason);
    this.login = login;
  }
}
