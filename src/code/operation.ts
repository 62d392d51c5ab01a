import type { Cancelled, Opening, Settled, Stamped } from "../kernel/events.ts";
import type { Scope } from "./scope.ts";

type Reaction = ((value: never) => unknown) | null | undefined;

/** Hears how code uses an operation's promise. */
export interface Observer {
  /** Someone awaits it, or is about to hand it to a combinator. */
  touched(op: Operation): void;
  /** May give other reactions to stand in for these. */
  subscribed(op: Operation, onValue: Reaction, onError: Reaction): [Reaction, Reaction] | undefined;
}

/** Set while this module reads `constructor` on its own account. */
let quiet = false;

function quietly<T>(work: () => T): T {
  quiet = true;
  try {
    return work();
  } finally {
    quiet = false;
  }
}

/**
 * To `await` and the combinators this is a plain promise, since its `constructor` reads as `Promise`. That
 * read, and `then`, are how a wait learns that it is in a race, has lost it, or is wanted again.
 */
class OperationPromise<T> extends Promise<T> {
  declare op: Operation;

  // biome-ignore lint/suspicious/noThenProperty: it is a promise
  override then<A = T, B = never>(
    onValue?: ((value: T) => A | PromiseLike<A>) | null,
    onError?: ((reason: unknown) => B | PromiseLike<B>) | null,
  ): Promise<A | B> {
    const [value, error] = this.op.observer.subscribed(this.op, onValue, onError) ?? [onValue, onError];
    return quietly(() => super.then(value as typeof onValue, error as typeof onError));
  }
}

Object.defineProperty(OperationPromise.prototype, "constructor", {
  get(this: OperationPromise<unknown>) {
    if (!quiet) this.op?.observer.touched(this.op);
    return Promise;
  },
});

export interface Translation {
  /** For a step: gives what to store in place of its body's result, if anything. */
  stored?(result: unknown, step: string): Promise<unknown> | undefined;
  value?(value: unknown): unknown;
  error?(error: unknown): unknown;
}

/** For adapters: changes what an operation's promise settles with. A chained promise would hide it from races. */
export function translate<T>(promise: Promise<unknown>, translation: Translation): Promise<T> {
  (promise as OperationPromise<unknown>).op.translation = translation;
  return promise as Promise<T>;
}

const ignore = () => {};

/** Something that workflow code has asked for and the journal answers. */
export abstract class Operation {
  readonly id: string;
  readonly name: string;
  readonly scope: Scope;
  readonly observer: Observer;
  readonly promise: Promise<never>;
  /** The number of the first event shown after it was asked for. */
  askedSeq = 0;
  /** The number of the event that opened it. */
  openedSeq?: number;
  /** How the journal closed it. */
  closed?: Settled | Stamped<Cancelled>;
  /** Its promise has been settled. */
  delivered = false;
  /** It is opened even if its scope ends in the turn that asks for it. */
  outlivesScope = false;
  translation?: Translation;
  private fulfil!: (value: never) => void;
  private refuse!: (error: unknown) => void;

  constructor(observer: Observer, scope: Scope, id: string, name: string) {
    this.observer = observer;
    this.scope = scope;
    this.id = id;
    this.name = name;
    const promise = new OperationPromise<never>((resolve, reject) => {
      this.fulfil = resolve;
      this.refuse = reject;
    });
    promise.op = this;
    this.promise = promise;
  }

  get opening(): Opening {
    return { op: this.id, name: this.name, parent: this.scope.op };
  }

  /** Has the journal open it. */
  abstract open(): void;

  /** The journal has it open already. */
  adopt(): void {}

  /** Whether an earlier attempt of the enclosing step that closed it so has settled it for this one. */
  reuses(closed: Settled | Stamped<Cancelled>): boolean {
    return !closed.kind.endsWith(".cancelled");
  }

  /** False when it cannot take the event yet. It then nudges the host once it can. */
  isReadyFor(_event: Settled): boolean {
    return true;
  }

  abstract settle(event: Settled | Stamped<Cancelled>): void;

  resolve(value: unknown): void {
    this.fulfil((this.translation?.value ? this.translation.value(value) : value) as never);
  }

  /** An operation that nobody awaits may fail without that being an unhandled rejection. */
  reject(error: unknown): void {
    quietly(() => Promise.prototype.then.call(this.promise, undefined, ignore));
    this.refuse(this.translation?.error ? this.translation.error(error) : error);
  }
}
