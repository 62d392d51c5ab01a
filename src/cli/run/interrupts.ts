// Ctrl-C cancels the run, and a second exits at once. SIGTERM hands the run back, to be continued.
import { setTimeout as sleep } from "node:timers/promises";
import type { Engine } from "../../create-engine.ts";
import { EXIT, fail } from "../exit.ts";
import type { Display } from "../follow/display.ts";

/** npm and npx pass on a Ctrl-C that the terminal has already sent here. */
const ECHO_MS = 40;
/** How long a second Ctrl-C waits for the cancel to reach the disk. */
const LAST_COMMIT_MS = 300;
/** How long aborted steps get to clean up. */
const WIND_DOWN_MS = 10_000;

export class Interrupts {
  private readonly engine: Engine;
  private readonly termination = new AbortController();
  readonly terminated: AbortSignal = this.termination.signal;
  private target?: { runId: string; display: Display };
  private firstAt?: number;
  private cancelled?: Promise<unknown>;

  constructor(engine: Engine) {
    this.engine = engine;
    process.on("SIGINT", () => void this.interrupt());
    process.on("SIGTERM", () => this.termination.abort());
  }

  aimAt(runId: string, display: Display): void {
    this.target = { runId, display };
    if (this.firstAt !== undefined) this.cancel();
  }

  /** Lets bodies that were aborted finish their `finally` blocks. */
  async windDown(): Promise<void> {
    const giveUpAt = Date.now() + WIND_DOWN_MS;
    while (this.firstAt !== undefined && !this.engine.core.lingering.idle && Date.now() < giveUpAt)
      await sleep(10);
  }

  private async interrupt(): Promise<void> {
    if (this.firstAt === undefined) {
      this.firstAt = Date.now();
      this.cancel();
    } else if (Date.now() - this.firstAt > ECHO_MS) {
      await Promise.race([this.cancelled, sleep(LAST_COMMIT_MS)]);
      process.exit(EXIT.cancelled);
    }
  }

  private cancel(): void {
    // An engine that is closing has handed the run back, and there is only the wait to cut short.
    if (this.engine.core.closing) process.exit(process.exitCode ?? EXIT.cancelled);
    if (!this.target) return;
    this.target.display.say("cancelling", "Press Ctrl-C again to exit at once.", "yellow");
    this.cancelled = this.engine.runs
      .cancel(this.target.runId, { reason: "It was cancelled with Ctrl-C." })
      .catch(fail);
  }
}
