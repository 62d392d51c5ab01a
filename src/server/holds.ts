// Calls that stay open: streams, waits and long polls. They are counted, and end when their caller's right does.
import type { Cutoff } from "../engine/cutoff.ts";
import { StepwellError } from "../values/errors.ts";
import type { Caller } from "./caller.ts";

const RECHECK_MS = 1000;

/** Why a hold was aborted, when that is no error: its time is up, its caller has gone, or the server is stopping. */
export const OVER = Symbol("over");

/** The connection that one or more calls came by. */
export class Line {
  private readonly onGone: (listener: () => void) => void;
  private holds?: Set<Hold>;
  private gone = false;

  /** `onGone` is used at most once, and only if a call stays open. It may call back at once. */
  constructor(onGone: (listener: () => void) => void) {
    this.onGone = onGone;
  }

  add(hold: Hold): void {
    if (!this.holds) {
      this.holds = new Set();
      this.onGone(() => {
        this.gone = true;
        for (const each of this.holds ?? []) each.abort(OVER);
      });
    }
    this.holds.add(hold);
    if (this.gone) hold.abort(OVER);
  }

  delete(hold: Hold): void {
    this.holds?.delete(hold);
  }
}

export class Hold implements Cutoff {
  readonly caller: Caller;
  aborted = false;
  reason: unknown;
  release!: () => void;
  private listeners: (() => void)[] = [];
  private controller?: AbortController;

  constructor(caller: Caller) {
    this.caller = caller;
  }

  /** For what needs a real one. */
  get signal(): AbortSignal {
    this.controller ??= new AbortController();
    if (this.aborted) this.controller.abort(this.reason);
    return this.controller.signal;
  }

  abort(reason: unknown): void {
    if (this.aborted) return;
    this.aborted = true;
    this.reason = reason;
    this.controller?.abort(reason);
    for (const listener of this.listeners) listener();
  }

  throwIfAborted(): void {
    if (this.aborted) throw this.reason;
  }

  addEventListener(_: "abort", listener: () => void): void {
    this.listeners.push(listener);
  }

  removeEventListener(_: "abort", listener: () => void): void {
    this.listeners = this.listeners.filter((each) => each !== listener);
  }
}

export class Holds {
  private readonly maxPerProject: number;
  private readonly byProject = new Map<string, Set<Hold>>();
  private timer?: NodeJS.Timeout;
  private closed = false;

  constructor(maxPerProject: number) {
    this.maxPerProject = maxPerProject;
  }

  get size(): number {
    return [...this.byProject.values()].reduce((sum, { size }) => sum + size, 0);
  }

  /** The caller must `release` it. */
  open(caller: Caller, line: Line, limitMs?: number): Hold {
    const holds = this.byProject.get(caller.project) ?? new Set();
    if (holds.size >= this.maxPerProject) {
      throw new StepwellError(
        "too_many_streams",
        `This project has ${holds.size} streams and waits open on this server, which is its limit. Close some, or raise maxStreams.`,
      );
    }
    const hold = new Hold(caller);
    const timer = limitMs === undefined ? undefined : setTimeout(() => hold.abort(OVER), limitMs);
    hold.release = () => {
      clearTimeout(timer);
      holds.delete(hold);
      line.delete(hold);
    };
    this.byProject.set(caller.project, holds.add(hold));
    line.add(hold);
    if (this.closed) hold.abort(OVER);
    else this.timer ??= setInterval(() => this.recheck(), RECHECK_MS).unref();
    return hold;
  }

  close(): void {
    this.closed = true;
    clearInterval(this.timer);
    for (const holds of this.byProject.values()) for (const hold of holds) hold.abort(OVER);
  }

  private recheck(): void {
    for (const holds of this.byProject.values()) {
      for (const hold of holds) {
        const judge = (caller: Caller | undefined) => {
          if (!caller || caller.refusal) hold.abort(caller?.refusal ?? OVER);
        };
        // While the database is away, nothing new can be sent either.
        hold.caller.renew?.().then(judge, () => {});
      }
    }
  }
}
