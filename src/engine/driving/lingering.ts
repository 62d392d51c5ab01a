import type { Clock } from "../runtime.ts";

/** How long an aborted body that does not stop holds up its step's next attempt. */
const LINGER_MS = 90_000;

/** Bodies that were aborted and are still running. They outlive the executions that started them. */
export class Lingering {
  private readonly byRun = new Map<string, Map<string, () => void>>();
  private readonly waiting = new Map<string, (() => void)[]>();
  private readonly clock: Clock;
  private readonly onGone: (runId: string) => void;

  constructor(clock: Clock, onGone: (runId: string) => void) {
    this.clock = clock;
    this.onGone = onGone;
  }

  get idle(): boolean {
    return this.byRun.size === 0;
  }

  /** The steps of the run that have one. */
  of(runId: string): ReadonlyMap<string, unknown> | undefined {
    return this.byRun.get(runId);
  }

  /** Resolves once the run has none. */
  async gone(runId: string): Promise<void> {
    if (!this.byRun.has(runId)) return;
    await new Promise<void>((resolve) =>
      this.waiting.set(runId, [...(this.waiting.get(runId) ?? []), resolve]),
    );
  }

  /** Gives the function to call when the body settles. */
  add(runId: string, op: string): () => void {
    const ops = this.byRun.get(runId) ?? new Map();
    const gone = () => {
      if (ops.get(op) !== cancel) return;
      cancel();
      ops.delete(op);
      if (ops.size === 0) {
        this.byRun.delete(runId);
        for (const resolve of this.waiting.get(runId) ?? []) resolve();
        this.waiting.delete(runId);
      }
      this.onGone(runId);
    };
    const cancel = this.clock.after(LINGER_MS, gone);
    this.byRun.set(runId, ops.set(op, cancel));
    return gone;
  }

  close(): void {
    for (const ops of this.byRun.values()) for (const cancel of ops.values()) cancel();
  }
}
