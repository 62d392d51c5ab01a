import type { StoredRecord } from "../../store/store.ts";
import type { Core } from "../core.ts";

/** `superseded` says whether a newer version of the record is already waiting its turn. */
export type FollowUp = (core: Core, record: StoredRecord, superseded: () => boolean) => Promise<void>;

interface Job {
  key: string;
  version: string;
  next?: StoredRecord;
  done: Promise<void>;
}

/** Work that the committing node does at once. Its record is there in case that node dies first. */
export class FollowUps {
  private readonly core: Core;
  private readonly handlers: Record<string, FollowUp>;
  private readonly jobs = new Map<string, Job>();

  constructor(core: Core, handlers: Record<string, FollowUp>) {
    this.core = core;
    this.handlers = handlers;
  }

  get idle(): boolean {
    return this.jobs.size === 0;
  }

  covers(space: string): boolean {
    return Object.hasOwn(this.handlers, space);
  }

  /** One at a time for each record. Versions that pile up meanwhile are handled as one. */
  handle(record: StoredRecord): Promise<void> {
    const id = `${record.space}\n${record.key}`;
    const running = this.jobs.get(id);
    if (running) {
      if (running.version !== record.version) running.next = record;
      return running.done;
    }
    const job: Job = { key: record.key, version: record.version, next: record, done: Promise.resolve() };
    this.jobs.set(id, job);
    job.done = job.done.then(() => this.work(id, job));
    return job.done;
  }

  /** Resolves once nothing with this key prefix is in hand, follow-ups of follow-ups included. */
  async finished(prefix: string): Promise<void> {
    for (;;) {
      const jobs = [...this.jobs.values()].filter(({ key }) => key.startsWith(prefix));
      if (jobs.length === 0) return;
      await Promise.all(jobs.map(({ done }) => done));
    }
  }

  private async work(id: string, job: Job): Promise<void> {
    for (let record = job.next; record; record = job.next) {
      job.next = undefined;
      job.version = record.version;
      await this.handlers[record.space]?.(this.core, record, () => job.next !== undefined).catch(
        this.core.chores.trouble,
      );
    }
    this.jobs.delete(id);
  }
}
