// A turn's own deadline. It outlasts a crash, and a duration stands still while a person is awaited.
import type { AttemptContext } from "../code/step-context.ts";
import type { Clock } from "../engine/runtime.ts";
import { type Due, dueAt } from "../values/duration.ts";
import { NOTES } from "./conversation.ts";

interface Stoppages {
  stoppedMs: number;
  stoppedSince?: number;
}

export class TurnClock {
  private readonly clock: Clock;
  private readonly context: AttemptContext;
  private readonly dueAt?: number;
  private readonly stoppable: boolean;
  private readonly expired: () => void;
  private state: Stoppages;
  private holds = 0;
  private cancel?: () => void;
  private ended = false;

  constructor(
    clock: Clock,
    context: AttemptContext,
    due: Due | undefined,
    from: number,
    expired: () => void,
  ) {
    this.clock = clock;
    this.context = context;
    this.dueAt = dueAt(due, from);
    this.stoppable = due !== undefined && "ms" in due;
    this.expired = expired;
    this.state = (context.kept(NOTES.clock) as Stoppages | undefined) ?? { stoppedMs: 0 };
  }

  /** `since` is when the last wait for a person ended, if that was before now. */
  run(since = this.clock.now()): void {
    if (this.dueAt === undefined || this.holds > 0 || this.ended) return;
    const { stoppedMs, stoppedSince } = this.state;
    if (stoppedSince !== undefined) this.note({ stoppedMs: stoppedMs + Math.max(0, since - stoppedSince) });
    const leftMs = this.dueAt + this.state.stoppedMs - this.clock.now();
    this.cancel?.();
    if (leftMs > 0) this.cancel = this.clock.after(leftMs, this.expired);
    else this.expired();
  }

  /** Gives the function that lets it run again. */
  hold(): (since?: number) => void {
    if (!this.stoppable) return () => {};
    this.holds++;
    this.cancel?.();
    if (this.state.stoppedSince === undefined) this.note({ ...this.state, stoppedSince: this.clock.now() });
    return (since) => {
      this.holds--;
      this.run(since);
    };
  }

  end(): void {
    this.ended = true;
    this.cancel?.();
  }

  private note(state: Stoppages): void {
    this.state = state;
    void this.context.keep(NOTES.clock, state);
  }
}
