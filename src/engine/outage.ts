import { isUnavailable } from "../store/errors.ts";
import { StepwellError } from "../values/errors.ts";
import { type Clock, sleep } from "./runtime.ts";

/** How long a caller waits for an absent database before it is told. The engine's own work waits for ever. */
export const PATIENCE_MS = 30_000;
const MAX_BACKOFF_MS = 1000;
/** Shorter trouble, such as another process's write lock, is not worth a report. */
const REPORT_AFTER_MS = 5000;
const REPORT_AGAIN_MS = 60_000;

export const engineClosed = () =>
  new StepwellError("engine_closed", "The engine is closed. Create another to go on.");

/** Carries store calls across the database's absence. */
export class Outage {
  /** The trouble now going on. */
  current?: { since: number; error: Error; reported: boolean };
  /** Set when the engine closes, to end every retry. */
  abandoned = false;
  private lastRefusal?: { message: string; at: number };
  private readonly clock: Clock;
  private readonly report: (error: unknown) => void;

  constructor(clock: Clock, report: (error: unknown) => void) {
    this.clock = clock;
    this.report = report;
  }

  /** Tries until `call` has an answer. Past the patience, each failure goes to `stalled`, which may throw. */
  async outlast<T>(call: () => Promise<T>, stalled?: (error: Error) => void): Promise<T> {
    let since: number | undefined;
    for (let failures = 0; ; failures++) {
      if (this.abandoned) throw engineClosed();
      try {
        const result = await call();
        this.current = undefined;
        return result;
      } catch (error) {
        if (!isUnavailable(error)) throw error;
        since ??= this.clock.now();
        this.note(error as Error);
        if (this.clock.now() - since >= PATIENCE_MS) stalled?.(error as Error);
        await this.backOff(failures);
      }
    }
  }

  /** As `outlast`, for a caller that must be answered. */
  patiently<T>(call: () => Promise<T>): Promise<T> {
    return this.outlast(call, (error) => {
      throw error;
    });
  }

  /** Reports a write that the database refused. A full disk refuses every run's, so each cause is told once a minute. */
  refused(error: Error): void {
    const now = this.clock.now();
    const last = this.lastRefusal;
    if (this.abandoned || (last?.message === error.message && now - last.at < REPORT_AGAIN_MS)) return;
    this.lastRefusal = { message: error.message, at: now };
    this.report(error);
  }

  backOff(failures: number): Promise<void> {
    return sleep(this.clock, Math.min(10 * 2 ** failures, MAX_BACKOFF_MS));
  }

  private note(error: Error): void {
    const now = this.clock.now();
    this.current ??= { since: now, error, reported: false };
    if (this.current.reported || now - this.current.since < REPORT_AFTER_MS) return;
    this.current.reported = true;
    this.report(error);
  }
}
