import { Fifo } from "./fifo.ts";

/** Bounds the step bodies in flight on this node. Runs take turns, so a wide one never starves the rest. */
export class Permits {
  private free: number;
  private readonly waiting = new Fifo<() => boolean>();

  constructor(count: number) {
    this.free = count;
  }

  tryTake(): boolean {
    if (this.free <= 0) return false;
    this.free--;
    return true;
  }

  /** For a body that goes on after its nested operations: it cannot be made to wait, so others do. */
  takeBack(): void {
    this.free--;
  }

  /** `offer` is called with a permit, and says whether it kept it. */
  wait(offer: () => boolean): void {
    this.waiting.push(offer);
  }

  release(): void {
    if (this.free >= 0) {
      for (let offer = this.waiting.shift(); offer; offer = this.waiting.shift()) if (offer()) return;
    }
    this.free++;
  }
}
