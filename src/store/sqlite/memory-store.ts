import type { Heartbeat, Store } from "../store.ts";
import { Calls, type Method } from "./calls.ts";
import { IN_MEMORY, openFile } from "./schema.ts";
import { Tables } from "./tables.ts";

/** The SQLite tables in memory and on this thread, for virtual time: every call settles within the microtask queue. */
export class MemoryStore extends Calls implements Store {
  readonly label = IN_MEMORY;
  private readonly db = openFile(IN_MEMORY, 0);
  private readonly tables = new Tables(this.db);

  protected async call<Result>(method: Method, argument: unknown): Promise<Result> {
    return this.tables[method](argument as never) as Result;
  }

  /** Nothing outlives this process, so one beat serves for ever. */
  async keepAlive({ space, key, value }: Heartbeat): Promise<void> {
    await this.commit([{ token: key, records: [{ space, key, value, dueAt: Number.MAX_SAFE_INTEGER }] }]);
  }

  onChange(): void {}

  async close(): Promise<void> {
    this.db.close();
  }
}
