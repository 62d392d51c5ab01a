/** Runs jobs that share a key one after another. */
export class KeyedQueue {
  private readonly tails = new Map<string, Promise<unknown>>();
  private readonly gathering = new Map<string, { items: unknown[]; results: Promise<unknown[]> }>();

  run<T>(key: string, job: () => Promise<T>): Promise<T> {
    const result = this.tails.get(key)?.then(job) ?? job();
    const forget = () => this.tails.get(key) === tail && this.tails.delete(key);
    const tail: Promise<unknown> = result.then(forget, forget);
    this.tails.set(key, tail);
    return result;
  }

  /** Items that wait for their key's turn together share one job, which gives a result for each. */
  async together<Item, Result>(
    key: string,
    item: Item,
    job: (items: Item[]) => Promise<Result[]>,
  ): Promise<Result> {
    let group = this.gathering.get(key);
    if (!group) {
      const items: Item[] = [];
      const results = this.run(key, async () => {
        // The first item is added below.
        await undefined;
        this.gathering.delete(key);
        return job(items);
      });
      group = { items, results };
      this.gathering.set(key, group);
    }
    const index = group.items.push(item) - 1;
    return (await group.results)[index] as Result;
  }
}
