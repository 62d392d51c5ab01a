// `wf.agents`. A turn is one step, and this is all that a replay needs: what runs a turn is loaded by the first.
import type { Policy } from "../code/config.ts";
import type { CodeExecution } from "../code/execution.ts";
import { StepOperation } from "../code/step.ts";
import type { AttemptContext } from "../code/step-context.ts";
import type { JournalEvent } from "../kernel/events.ts";
import { checkChoice, checkKeys, checkName, invalid } from "../values/check.ts";
import { type Due, toDue } from "../values/duration.ts";
import { quote, StepwellError } from "../values/errors.ts";
import { checkSchema, type Schema } from "../values/schema.ts";
import { Conversation } from "./conversation.ts";
import { isRuntime } from "./registry.ts";
import {
  type Agent,
  type AgentOptions,
  type Agents,
  ALLOWANCES,
  type Allow,
  type TurnOptions,
} from "./types.ts";

/** Leaves room for the key in the name of the event that answers its questions. */
export const MAX_KEY_LENGTH = 200;

/** A turn's failures are outcomes, and it keeps its own clock. */
const TURN_POLICY: Policy = { retries: { limit: 0, delayMs: 0, backoff: "constant", maxDelayMs: 0 } };

/** One call of `agent.run`. */
export interface Job extends Pick<TurnOptions, "prompt" | "nudge"> {
  agent: AgentHandle;
  op: string;
  label: string;
  schema?: Schema;
  due?: Due;
}

let supervisor: Promise<typeof import("./supervisor.ts")> | undefined;

function checkText(text: unknown, what: string): void {
  if (typeof text !== "string" || !text.trim()) throw invalid(`${what} is ${quote(text)}. Give some text.`);
}

class TurnOperation extends StepOperation {
  override resolve(outcome: unknown): void {
    super.resolve({ outcome });
  }
}

export class AgentHandle implements Agent {
  readonly key: string;
  readonly options: AgentOptions & { allow: Allow };
  readonly execution: CodeExecution;
  readonly conversation: Conversation;
  /** Ends each of its turns that has a body running here. */
  readonly cancels = new Set<() => void>();
  /** The code has closed it. */
  shut = false;
  private readonly openedSeq: number;

  constructor(execution: CodeExecution, conversation: Conversation, options: AgentHandle["options"]) {
    this.key = options.key;
    this.options = options;
    this.execution = execution;
    this.conversation = conversation;
    this.openedSeq = execution.host.position;
  }

  /** Code goes by what it has been handed, so that a replay finds the agent closed at the same point. */
  isClosed(seq = this.execution.host.position): boolean {
    return this.shut || this.conversation.closedBetween(this.openedSeq, seq);
  }

  run(options: TurnOptions & { schema?: Schema }): Promise<never> {
    const { execution, key } = this;
    const of = `a turn of agent ${quote(key)}`;
    checkKeys(options, `The options of ${of}`, ["prompt", "schema", "timeout", "nudge", "label"]);
    const { prompt, schema, nudge, label = key } = options;
    checkText(prompt, `prompt of ${of}`);
    checkSchema(schema, `schema of ${of}`);
    checkName(label, `label of ${of}`);
    if (nudge !== undefined && typeof nudge !== "boolean") {
      checkKeys(nudge, `nudge of ${of}`, ["prompt"]);
      if (nudge.prompt !== undefined) checkText(nudge.prompt, `nudge.prompt of ${of}`);
    }
    const due = toDue(options.timeout, `timeout of ${of}`);
    if (this.isClosed()) {
      const message = `Agent ${quote(key)} is closed: by close(), or by a turn that timed out or failed. Open it again to go on.`;
      throw new StepwellError("agent_closed", message);
    }
    const { scope } = execution;
    const job: Job = { agent: this, op: scope.nextId("step", label), label, prompt, schema, nudge, due };
    const turn = new TurnOperation(execution, scope, job.op, label, TURN_POLICY, (context) =>
      supervise(job, context),
    );
    turn.step.agent = key;
    return execution.ask(turn);
  }

  async close(): Promise<void> {
    if (this.shut) return;
    const wasOpen = !this.isClosed();
    this.shut = true;
    for (const cancel of this.cancels) cancel();
    if (wasOpen) this.conversation.hangUp();
  }
}

async function supervise(job: Job, context: AttemptContext): Promise<unknown> {
  supervisor ??= import("./supervisor.ts");
  return new (await supervisor).Supervisor(job, context).run();
}

function settingsOf({ runtime, instructions, cwd, allow }: AgentOptions): string {
  return JSON.stringify([typeof runtime === "string" ? runtime : runtime.name, instructions, cwd, allow]);
}

/** The agents of one execution. */
export class RunAgents implements Agents {
  private readonly execution: CodeExecution;
  private readonly handles = new Map<string, AgentHandle>();
  private readonly conversations = new Map<string, Conversation>();
  /** By the id of each open turn. */
  private readonly turns = new Map<string, Conversation>();

  constructor(execution: CodeExecution) {
    this.execution = execution;
  }

  async open(given: AgentOptions): Promise<Agent> {
    checkKeys(given, "The options of wf.agents.open", ["key", "runtime", "instructions", "cwd", "allow"]);
    const { key, runtime, instructions, cwd } = given;
    const of = `agent ${quote(checkName(key, "An agent's key"))}`;
    if (key.length > MAX_KEY_LENGTH)
      throw invalid(`The key of ${of} is over the limit of ${MAX_KEY_LENGTH} characters. Shorten it.`);
    if (typeof runtime !== "string" && !isRuntime(runtime))
      throw invalid(`runtime of ${of} is ${quote(runtime)}. Give a name such as "claude", or a runtime.`);
    if (instructions !== undefined) checkText(instructions, `instructions of ${of}`);
    if (cwd !== undefined) checkText(cwd, `cwd of ${of}`);
    const options = { ...given, allow: checkChoice(given.allow ?? "read", `allow of ${of}`, ALLOWANCES) };
    const known = this.handles.get(key);
    if (known && !known.isClosed()) {
      if (settingsOf(known.options) === settingsOf(options)) return known;
      throw invalid(`The ${of} is open with other settings. Close it first, or use another key.`);
    }
    const handle = new AgentHandle(this.execution, this.conversationOf(key), options);
    this.handles.set(key, handle);
    return handle;
  }

  record(event: JournalEvent): void {
    if (event.kind === "step.started" && event.agent !== undefined)
      this.turns.set(event.op, this.conversationOf(event.agent));
    // Another node may move a conversation on, which a process kept here would know nothing of.
    if (event.kind === "run.claimed" && event.node !== this.execution.host.core.id) this.hangUp();
    if (!("op" in event) || event.op === undefined) return;
    if (this.turns.get(event.op)?.record(event.op, event)) this.turns.delete(event.op);
  }

  hangUp(): void {
    for (const conversation of this.conversations.values()) conversation.hangUp();
  }

  private conversationOf(key: string): Conversation {
    const conversation = this.conversations.get(key) ?? new Conversation();
    this.conversations.set(key, conversation);
    return conversation;
  }
}
