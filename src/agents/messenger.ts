// Gets one attempt's prompts to the agent: opens its session at need, and tells a new one what it has missed.
import type { AgentHandle } from "./agents.ts";
import { NOTES } from "./conversation.ts";
import { deskOf } from "./desk.ts";
import { Line, type SessionNote } from "./line.ts";
import { howToAnswer, recap } from "./prompts.ts";
import type { Recorder } from "./recorder.ts";
import type { AgentRuntime, Session } from "./runtime.ts";
import type { Supervisor } from "./supervisor.ts";
import type { NoAnswer, PromptKind } from "./types.ts";

export class Messenger {
  readonly runtime: AgentRuntime;
  /** The agent is working on a prompt. */
  busy = false;
  private readonly agent: AgentHandle;
  private readonly turn: Supervisor;
  private readonly recorder: Recorder;
  private readonly schemaText: string;
  private token?: string;
  private revoke?: AbortController;
  private ended = false;

  constructor(
    agent: AgentHandle,
    runtime: AgentRuntime,
    turn: Supervisor,
    recorder: Recorder,
    schemaText: string,
  ) {
    this.agent = agent;
    this.runtime = runtime;
    this.turn = turn;
    this.recorder = recorder;
    this.schemaText = schemaText;
  }

  /** Resolves when the agent stops. */
  async send(kind: PromptKind, text: string): Promise<NoAnswer | undefined> {
    const { agent, turn, recorder } = this;
    const { conversation } = agent;
    this.busy = true;
    if (conversation.line?.agent !== agent || conversation.line.lost) conversation.hangUp();
    conversation.line ??= new Line(agent, this.runtime, turn.id);
    const { line } = conversation;
    line.serve(turn);
    const session = await line.opened;
    const opening = line.used ? [] : await this.introduce(line, session);
    if (session.answersBy.includes("shell")) await this.grant();
    if (this.ended) return undefined;
    // The journal gets the prompt without what is put around it, which holds the token.
    void recorder.keep({ type: "prompt", kind, text });
    const how = howToAnswer(this.schemaText, session.answersBy.includes("tools"), this.token);
    const ending = await session.prompt({ kind, text: [...opening, text, how].join("\n\n") }, turn);
    this.busy = false;
    recorder.flush();
    return ending;
  }

  /** The agent has nothing to do, perhaps for days. */
  pause(): void {
    this.agent.conversation.line?.rest();
  }

  end(hangUp: boolean): void {
    const { conversation } = this.agent;
    this.ended = true;
    this.revoke?.abort();
    if (hangUp || this.busy || this.agent.isClosed(Infinity)) conversation.hangUp();
    else this.pause();
  }

  private async introduce(line: Line, { id, remembers, instructed }: Session): Promise<string[]> {
    const { options, conversation } = this.agent;
    line.used = true;
    if (id !== undefined)
      await this.turn.context.keep(NOTES.session, { id, owner: line.owner } satisfies SessionNote);
    if (remembers) return [];
    const parts = [instructed ? undefined : options.instructions, recap(conversation.transcript())];
    return parts.filter((part) => part !== undefined);
  }

  private async grant(): Promise<void> {
    const endpoint = await deskOf(this.agent.execution.host.core).endpoint();
    if (this.token || this.ended) return;
    this.revoke = new AbortController();
    this.token = endpoint.grant({ turn: () => this.turn }, this.revoke.signal);
    this.recorder.secret = this.token;
  }
}
