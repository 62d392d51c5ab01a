// Follows a run and its children, and shows what they do.
import type { Runs } from "../../engine/api/types.ts";
import { hasCode } from "../../values/errors.ts";
import type { RunEvent } from "../../values/run.ts";
import { labelOf, suggest } from "../describe.ts";
import type { SharedOptions } from "../options.ts";
import { type Display, displayOn } from "./display.ts";
import { type Step, Steps } from "./steps.ts";

/** Of one run's children, the oldest this many are followed. The others show as one line each until their turn. */
const CHILDREN_AT_ONCE = 8;
const MAX_HINTS = 5;
/** A child's start is committed a moment after its parent records it. */
const CHILD_RETRY_MS = 20;

export interface FollowOptions {
  stream: NodeJS.WriteStream;
  /** For the commands that it suggests. */
  shared: SharedOptions;
  /** Events before this number are history: they count, but print nothing. */
  from?: number;
  signal?: AbortSignal;
  /** Takes up a child that other code blocked, if this code matches. */
  adopt?(runId: string): Promise<void>;
  /** The run or a child is blocked now. */
  onBlocked?(): void;
  /** A request was put to people. It may have closed since. */
  onRequest?(runId: string, op: string): void;
}

interface Child {
  runId: string;
  within: string;
  followed?: Promise<void>;
  /** Its parent has recorded its end. */
  ended?: boolean;
}

export class Follower {
  readonly steps = new Steps();
  readonly display: Display;
  /** The ids of the latest children that were started to outlive the run. */
  readonly detached: string[] = [];
  private readonly runs: Runs;
  private readonly options: FollowOptions;
  private readonly hints = new Set<string>();

  constructor(runs: Runs, options: FollowOptions) {
    this.runs = runs;
    this.options = options;
    this.display = displayOn(options.stream, this.steps);
  }

  /** Resolves when the run ends, or the signal is aborted. */
  async follow(runId: string): Promise<void> {
    const { from = 0, signal } = this.options;
    const over = new AbortController();
    try {
      await this.watch(runId, "", from, AbortSignal.any([over.signal, ...(signal ? [signal] : [])]));
    } catch (error) {
      if (!signal?.aborted) throw error;
    } finally {
      over.abort();
      this.display.close();
    }
  }

  private async watch(runId: string, within: string, from: number, signal: AbortSignal): Promise<void> {
    const children = new Map<string, Child>();
    const followChildren = () => {
      let count = 0;
      for (const child of children.values()) {
        if (count++ === CHILDREN_AT_ONCE) break;
        child.followed ??= this.watchChild(child, signal);
      }
    };
    for await (const event of this.runs.watch(runId, { signal })) {
      const { kind, op = "", name = "" } = event;
      const isNew = event.seq >= from;
      if (kind === "child.started" && event.detached) {
        if (this.detached.push(event.childId as string) > MAX_HINTS) this.detached.shift();
      } else if (kind === "child.started") {
        children.set(op, { runId: event.childId as string, within: `${within}${labelOf(op, name)} › ` });
      } else if (/^child\.(completed|failed|cancelled)$/.test(kind)) {
        // Its last steps come before its end. A cancelled child may go on to roll back, and is not waited for.
        const child = children.get(op);
        if (child) child.ended = true;
        if (kind !== "child.cancelled") await child?.followed;
        children.delete(op);
      }
      const step = this.steps.apply(runId, within, event);
      if (isNew && step) this.show(runId, step);
      else if (isNew) await this.tell(runId, within, event);
      else if (event.seq === from - 1) await this.catchUp(runId);
      if (kind === "wait.started" && event.request) this.options.onRequest?.(runId, op);
      if (event.seq >= from - 1) followChildren();
    }
  }

  private async watchChild(child: Child, signal: AbortSignal): Promise<void> {
    while (!signal.aborted) {
      try {
        return await this.watch(child.runId, child.within, 0, signal);
      } catch (error) {
        // The parent's own journal says how the child ended, so nothing is lost but detail.
        if (child.ended || !hasCode(error, "run_not_found")) return;
        await new Promise((resolve) => setTimeout(resolve, CHILD_RETRY_MS));
      }
    }
  }

  /** Says what history has left the run waiting for. */
  private async catchUp(runId: string): Promise<void> {
    for (const step of this.steps.open.values()) if (step.state !== "running") this.show(runId, step);
    await this.tellHold(runId, "");
  }

  private show(runId: string, step: Step): void {
    this.display.changed(step);
    const hint = this.hints.size < MAX_HINTS && this.hintFor(runId, step);
    if (hint && this.hints.size < this.hints.add(hint[1]).size) this.display.say(...hint);
  }

  /** The command that would move a step on. */
  private hintFor(runId: string, { awaits, needs }: Step): [word: string, text: string] | undefined {
    const { shared, adopt, onRequest } = this.options;
    if (awaits) {
      const { event, key } = awaits;
      const target = key === undefined ? [runId, event] : ["--event-key", key, event];
      return ["to send:", `${suggest(shared, "runs", "send", ...target)} [--payload JSON]`];
    }
    if (needs === "person" && !onRequest && shared.url === undefined)
      return ["to answer:", `${suggest(shared, "approvals", "answer", runId)}, or use the dashboard`];
    // A process that drives the run itself is no server.
    if (needs === "worker" && adopt)
      return ["workers:", `they connect to a server, such as: ${suggest({ db: shared.db }, "serve")}`];
    return undefined;
  }

  private async tell(runId: string, within: string, { kind, message }: RunEvent): Promise<void> {
    const { display } = this;
    if (kind === "log") display.say("log", `${within}${message}`);
    else if (kind === "run.resumed") display.say("resumed", runId);
    else if (kind === "run.paused" || kind === "run.blocked") await this.tellHold(runId, within);
  }

  /** Goes by the run as it is now, since the event may be an old one. */
  private async tellHold(runId: string, within: string): Promise<void> {
    const { display, options } = this;
    if (within) await options.adopt?.(runId);
    const { phase, blockedReason } = (await this.runs.get(runId, { attempts: false })).run;
    if (phase === "paused")
      display.say("paused", `until: ${suggest(options.shared, "runs", "resume", runId)}`, "yellow");
    if (phase !== "blocked") return;
    display.say("blocked", `${within}${blockedReason}`, "red");
    options.onBlocked?.();
  }
}
