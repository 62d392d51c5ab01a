// What the agents of one engine share.
import { currentScope } from "../code/scope.ts";
import type { Core } from "../engine/core.ts";
import { quote } from "../values/errors.ts";
import type { Endpoint } from "./endpoint.ts";
import { runtimesOf } from "./registry.ts";
import { AgentFailure, type AgentRuntime } from "./runtime.ts";
import { PRESETS } from "./runtimes/presets.ts";
import type { AgentOptions } from "./types.ts";

export interface Question {
  runId: string;
  project: string;
  agent: string;
  text: string;
  /** The event that answers it. */
  event: string;
  /** Aborted once it is answered or withdrawn. */
  signal: AbortSignal;
}

export class Desk {
  /** The agent or person who launched this process, where there is one. */
  caller?: AgentRuntime;
  onQuestion?: (question: Question) => void;
  /** Takes the place of every runtime, in a test. */
  standIn?: (key: string) => AgentRuntime;
  /** Hears of work that virtual time must wait for, in a test. */
  onRealWork?: (work: Promise<unknown>) => void;
  private readonly core: Core;
  private listening?: Promise<Endpoint>;

  constructor(core: Core) {
    this.core = core;
  }

  runtimeOf({ key, runtime }: AgentOptions): AgentRuntime {
    if (this.standIn) return this.standIn(key);
    if (typeof runtime !== "string") return runtime;
    const known = { ...PRESETS, caller: this.caller, ...runtimesOf(this.core) };
    const found = new Map<string, AgentRuntime | undefined>(Object.entries(known)).get(runtime);
    if (found) return found;
    throw new AgentFailure(
      runtime === "caller"
        ? 'The runtime "caller" is whoever launched `stepwell run`, and this process is not that. Run the workflow with it.'
        : `There is no runtime ${quote(runtime)}. Use one of ${Object.keys(known).join(", ")}, or add it with createEngine({ agents }).`,
    );
  }

  endpoint(): Promise<Endpoint> {
    // It outlives the turn that first needs it, and must not keep that run in memory.
    this.listening ??= currentScope.exit(async () => (await import("./endpoint.ts")).listen(this.core));
    return this.listening;
  }
}

const desks = new WeakMap<Core, Desk>();

export function deskOf(core: Core): Desk {
  const desk = desks.get(core) ?? new Desk(core);
  desks.set(core, desk);
  return desk;
}
