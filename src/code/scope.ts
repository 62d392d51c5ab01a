import { AsyncLocalStorage } from "node:async_hooks";
import type { Attempt } from "../engine/driving/attempt.ts";

/** Follows a workflow's code across awaits, so that one `wf` can tell where each call comes from. */
export const currentScope = new AsyncLocalStorage<Scope>();

export interface ScopeOwner {
  /** What an adapter gives the code to find from anywhere in the run. A WeakMap for this slows every collection. */
  env?: object;
  /** A promise that its code never handled has rejected. */
  forgotten(reason: unknown): void;
}

const SPECIAL = /[%/#:]/g;

/** Keeps a name from being read as part of the path around it. */
export function escapeName(name: string): string {
  return name.search(SPECIAL) < 0 ? name : name.replace(SPECIAL, encodeURIComponent);
}

const IN_STEP = /(?:^|\/)(?:step|undo):[^/]*\//;

/** The path of the outermost step that encloses an operation, if one does. */
export function enclosingStep(id: string): string | undefined {
  const match = id.includes("/") ? IN_STEP.exec(id) : null;
  return match ? id.slice(0, match.index + match[0].length - 1) : undefined;
}

/** A place that operations are numbered in: the run, one attempt of a step, or one branch of a group. */
export class Scope {
  /** The execution that it belongs to. */
  readonly owner: ScopeOwner;
  /** What the ids of its operations begin with. */
  readonly path: string;
  readonly parent?: Scope;
  /** The step or group that it is inside. */
  readonly op?: string;
  /** The nearest enclosing attempt. */
  readonly attempt?: Attempt;
  /** Whether it is inside a branch of `wf.race`. */
  racing: boolean;
  /** Random values drawn so far. */
  draws = 0;
  /** Operations asked for in it that have not been answered. */
  unsettled = 0;
  private ended = false;
  private counts?: Map<string, number>;

  constructor(owner: ScopeOwner, path = "", parent?: Scope, op?: string, attempt?: Attempt) {
    this.owner = owner;
    this.path = path;
    this.parent = parent;
    this.op = op;
    this.attempt = attempt ?? parent?.attempt;
    this.racing = parent?.racing ?? false;
  }

  /** Code in a dead scope may still run, but nothing that it asks for is done. */
  get dead(): boolean {
    return this.ended || this.attempt?.over === true || this.parent?.dead === true;
  }

  end(): void {
    this.ended = true;
  }

  nextId(kind: string, name: string): string {
    const family = `${kind}:${escapeName(name)}`;
    this.counts ??= new Map();
    const occurrence = (this.counts.get(family) ?? 0) + 1;
    this.counts.set(family, occurrence);
    return `${this.path}${family}#${occurrence}`;
  }

  /** A step's clock and permit pause while it has operations of its own open. */
  countUnsettled(by: 1 | -1): void {
    this.unsettled += by;
    if (this.attempt === this.parent?.attempt) return;
    if (this.unsettled > 0) this.attempt?.suspend();
    else this.attempt?.resume();
  }
}
