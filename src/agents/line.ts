// An agent's session in this process. It stays open between turns for a while, and is opened again at need.
import { resolve } from "node:path";
import { traceparentOf } from "../kernel/spans.ts";
import { decode } from "../values/codec.ts";
import type { AgentHandle } from "./agents.ts";
import { deskOf } from "./desk.ts";
import type { AgentRuntime, Session, Turn } from "./runtime.ts";
import { SERVER_NAME } from "./tools.ts";

/** How long a session with nothing to do stays open. */
export const IDLE_MS = 300_000;

export interface SessionNote {
  id: string;
  /** Who may resume it. In a retry or a fork it would recall turns that no longer count. */
  owner: string;
}

export class Line {
  readonly agent: AgentHandle;
  readonly owner: string;
  readonly opened: Promise<Session>;
  /** It has had a prompt. */
  used = false;
  lost = false;
  private turn?: Turn;
  private stopIdling?: () => void;
  private readonly closing = new AbortController();

  constructor(agent: AgentHandle, runtime: AgentRuntime, op: string) {
    const { id, generation } = agent.execution.host.state;
    this.agent = agent;
    this.owner = `${id} ${generation} ${runtime.name}`;
    this.opened = this.open(runtime, op);
  }

  serve(turn: Turn): void {
    this.stopIdling?.();
    this.turn = turn;
  }

  rest(): void {
    const { execution, conversation } = this.agent;
    this.turn = undefined;
    this.stopIdling?.();
    this.stopIdling = execution.host.core.clock.after(IDLE_MS, () => conversation.hangUp(), true);
  }

  close(): void {
    this.stopIdling?.();
    this.turn = undefined;
    this.closing.abort();
  }

  private async open(runtime: AgentRuntime, op: string): Promise<Session> {
    const { conversation, execution, options } = this.agent;
    const { key, instructions, cwd = ".", allow } = options;
    const { signal } = this.closing;
    const last = decode(conversation.session) as SessionNote | undefined;
    const turn = () => this.turn;
    return runtime.open({
      ...{ key, instructions, allow, signal, turn },
      cwd: resolve(cwd),
      traceparent: traceparentOf(execution.host.state, op),
      lost: () => {
        this.lost = true;
      },
      resume: last?.owner === this.owner ? last.id : undefined,
      memory: () =>
        conversation.memory
          .map((note) => decode(note) as { runtime: string; value: unknown })
          .flatMap((note) => (note.runtime === runtime.name ? [note.value] : [])),
      async mcp(listed) {
        const endpoint = await deskOf(execution.host.core).endpoint();
        return { name: SERVER_NAME, url: endpoint.mcpUrl, token: endpoint.grant({ turn, listed }, signal) };
      },
    });
  }
}
