/** All that is random in a simulation comes from here (splitmix32), so that a seed replays exactly. */
export class Random {
  private state: number;

  constructor(seed: number) {
    this.state = Math.imul(seed + 1, 0x2c1b3c6d) ^ 0x5bd1e995;
  }

  next(): number {
    this.state = (this.state + 0x9e3779b9) | 0;
    let mixed = Math.imul(this.state ^ (this.state >>> 16), 0x21f0aaad);
    mixed = Math.imul(mixed ^ (mixed >>> 15), 0x735a2d97);
    return ((mixed ^ (mixed >>> 15)) >>> 0) / 2 ** 32;
  }

  chance(share: number): boolean {
    return this.next() < share;
  }

  /** Both ends included. */
  int(min: number, max: number): number {
    return min + Math.floor(this.next() * (max - min + 1));
  }

  pick<T>(items: readonly T[]): T {
    return items[this.int(0, items.length - 1)];
  }

  weighted(weights: Record<string, number>): string {
    const entries = Object.entries(weights);
    let left = this.next() * entries.reduce((sum, [, weight]) => sum + weight, 0);
    for (const [name, weight] of entries) {
      left -= weight;
      if (left < 0) return name;
    }
    throw new Error("Every weight is zero.");
  }

  maybe<T>(share: number, value: T): T | undefined {
    return this.chance(share) ? value : undefined;
  }

  times<T>(min: number, max: number, make: (index: number) => T): T[] {
    return Array.from({ length: this.int(min, max) }, (_, index) => make(index));
  }

  /** Mostly short, and often equal, so that things fall due together. */
  ms(): number {
    return this.pick([0, 1, 5, 20, 100, 100, this.int(1, 60), this.int(1, 400), this.int(1, 1500)]);
  }

  readonly hex = (digits: number): string =>
    Array.from({ length: digits }, () => this.int(0, 15).toString(16)).join("");
}
