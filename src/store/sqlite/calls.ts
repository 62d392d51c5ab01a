// The store's data methods, each forwarded to wherever the tables are.
import type { JournalQuery, RecordId, RecordQuery, RunQuery, TakeQuery, Write } from "../store.ts";
import type { Tables } from "./tables.ts";

export type Method = Exclude<keyof Tables, "dataVersion">;

export abstract class Calls {
  readonly clockOffsetMs = 0;

  protected abstract call<M extends Method>(
    method: M,
    argument: Parameters<Tables[M]>[0],
  ): Promise<ReturnType<Tables[M]>>;

  commit(writes: Write[]) {
    return this.call("commit", writes);
  }
  journals(queries: JournalQuery[]) {
    return this.call("journals", queries);
  }
  heads(runIds: string[]) {
    return this.call("heads", runIds);
  }
  runs(query: RunQuery) {
    return this.call("runs", query);
  }
  projects() {
    return this.call("projects", undefined);
  }
  scrub() {
    return this.call("scrub", undefined);
  }
  owners() {
    return this.call("owners", undefined);
  }
  ownedBy(node: string) {
    return this.call("ownedBy", node);
  }
  get(ids: RecordId[]) {
    return this.call("get", ids);
  }
  scan(query: RecordQuery) {
    return this.call("scan", query);
  }
  scans(queries: RecordQuery[]) {
    return this.call("scans", queries);
  }
  take(query: TakeQuery) {
    return this.call("take", query);
  }
}
