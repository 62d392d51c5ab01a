import type { Clock } from "../runtime.ts";

export interface Player {
  /** Set while it waits for a turn. */
  queued: boolean;
  turn(): void;
}

/** A long replay lets timers and I/O through this often. */
const ROUNDS_PER_YIELD = 2000;

const resolved = Promise.resolve();

/** Gives each player one turn a round, and lets every microtask run between rounds. */
export class Turns {
  private players: Player[] = [];
  private rounds = 0;
  private readonly clock: Clock;
  private readonly report: (error: unknown) => void;

  constructor(clock: Clock, report: (error: unknown) => void) {
    this.clock = clock;
    this.report = report;
  }

  add(player: Player): void {
    if (player.queued) return;
    player.queued = true;
    if (this.players.push(player) > 1) return;
    if (++this.rounds % ROUNDS_PER_YIELD === 0) this.clock.soon(this.round);
    else void resolved.then(this.afterMicrotasks);
  }

  /** A tick that is queued from a microtask runs only once the microtask queue is empty. */
  private readonly afterMicrotasks = () => process.nextTick(this.round);

  private readonly round = (): void => {
    const { players } = this;
    this.players = [];
    for (const player of players) {
      player.queued = false;
      try {
        player.turn();
      } catch (error) {
        this.report(error);
      }
    }
  };
}
