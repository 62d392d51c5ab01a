import type { EventBody, JournalEvent } from "./events.ts";
import { apply } from "./fold.ts";
import { eventText } from "./journal-text.ts";
import {
  FOLLOW_UP_MS,
  gateOfKey,
  operationRecord,
  type RecordChange,
  runRecords,
  SPACES,
} from "./records.ts";
import { batchOf, type RecordedSpan, type SpanBatch, spanEndedBy } from "./spans.ts";
import type { RunState } from "./state.ts";

/** Spans wait this long, so that many share a request. */
export const GATHER_SPANS_MS = 200;

/** How long an aborted body that does not stop keeps its run's concurrency slots. */
export const KEPT_SLOT_MS = 10_000;

const idOf = ({ space, key }: RecordChange) => `${space}\n${key}`;

/** The changes to one run that will share a commit. Commands decide by emitting into it. */
export class Draft {
  /** Already changed by the events here, so it is void if the commit fails. */
  readonly state: RunState;
  readonly events: JournalEvent[] = [];
  /** The events as they will be stored. */
  text = "";
  recordsLength = 0;
  /** The time of the command being decided. */
  now = 0;
  /** The node on which a body that was cut off may still be running. */
  abortedOn?: string;
  private readonly recordsBefore: readonly RecordChange[];
  private changes?: Map<string, RecordChange>;
  /** By task, its record as of `changes`. One that is offered and leased in one commit then writes no offer. */
  private tasksBefore?: Map<string, RecordChange | undefined>;

  private readonly exporting: boolean;
  private spans?: RecordedSpan[];

  /** `exporting`: this process sends spans to a collector. */
  constructor(state: RunState, exporting = false) {
    this.state = state;
    this.exporting = exporting;
    this.recordsBefore = runRecords(state);
  }

  emit(body: EventBody, at = this.now): void {
    const { state } = this;
    const text = eventText(body, at - (this.events[0]?.at ?? at));
    const event = body as JournalEvent;
    event.seq = state.seq;
    event.at = at;
    if (this.traced) this.export(spanEndedBy(state, event));
    if ("name" in event && (event.kind === "step.scheduled" || state.ops.get(event.op)?.step?.task)) {
      this.tasksBefore ??= new Map();
      if (!this.tasksBefore.has(event.op))
        this.tasksBefore.set(event.op, operationRecord(state, state.ops.get(event.op)));
      apply(state, event);
    } else if ("name" in event) {
      const before = operationRecord(state, state.ops.get(event.op));
      apply(state, event);
      this.replace(before, operationRecord(state, state.ops.get(event.op)));
    } else if (event.kind === "run.paused" || event.kind === "run.resumed") {
      this.mirrorTasks();
      const ops = state.ops.values();
      const before = ops.map((op) => operationRecord(state, op));
      apply(state, event);
      for (const [index, op] of ops.entries()) this.replace(before[index], operationRecord(state, op));
    } else {
      apply(state, event);
    }
    this.events.push(event);
    this.text += text;
  }

  private get traced(): boolean {
    return this.exporting || this.state.start?.traced === true;
  }

  /** Puts a span in the outbox with this commit, if the run is traced. */
  export(span: RecordedSpan | undefined): void {
    if (!span || !this.traced) return;
    this.spans ??= [];
    this.spans.push(span);
  }

  /** Leaves the spans to the caller, unless the journal could not give them all again. */
  takeSpans(): SpanBatch | undefined {
    const { spans } = this;
    if (!spans || spans.some(({ user }) => user)) return undefined;
    this.spans = undefined;
    return batchOf(this.state, spans);
  }

  /** A later change to a record replaces an earlier one and keeps its guard. */
  change(change: RecordChange): void {
    this.mirrorTasks();
    this.changes ??= new Map();
    this.recordsLength += change.value?.length ?? 0;
    const id = idOf(change);
    const expect = this.changes.get(id)?.expect;
    const { space, key, value, dueAt } = change;
    this.changes.set(id, expect === undefined ? change : { space, key, value, dueAt, expect });
  }

  touches(change: RecordChange): boolean {
    this.mirrorTasks();
    return this.changes?.has(idOf(change)) ?? false;
  }

  /** Leaves a record that makes some node look at `key` once this commit is on disk. */
  followUp(space: string, key: string, value = ""): void {
    this.change({ space, key, value, dueAt: this.now + FOLLOW_UP_MS });
  }

  /** Every record change, with those that follow from the run's final state. Call it once. */
  seal(): RecordChange[] {
    this.mirrorTasks();
    if (this.spans) {
      const value = JSON.stringify(batchOf(this.state, this.spans));
      this.change({
        space: SPACES.outbox,
        key: `${this.state.id}/${this.spans[0]?.spanId}`,
        value,
        dueAt: this.now + GATHER_SPANS_MS,
      });
    }
    const after = runRecords(this.state);
    if (!this.changes && after.length + this.recordsBefore.length === 0) return [];
    const same = (record: RecordChange) => (other: RecordChange) =>
      other.space === record.space && other.key === record.key;
    for (const record of this.recordsBefore) {
      if (after.some(same(record))) continue;
      const isTicket = record.space === SPACES.ticket;
      if (this.abortedOn && record.space === SPACES.slot) {
        this.change({ ...record, dueAt: this.now + KEPT_SLOT_MS });
        continue;
      }
      // A reserved ticket that was spent has been put anew.
      if (!(isTicket && this.state.ratePassed)) this.replace(record, undefined);
      if (isTicket || record.space === SPACES.slot) this.followUp(SPACES.gate, gateOfKey(record.key));
    }
    for (const record of after) {
      const before = this.recordsBefore.find(same(record));
      this.replace(before, record);
      if (!before && record.space === SPACES.queue) this.followUp(SPACES.gate, gateOfKey(record.key));
    }
    return this.changes ? [...this.changes.values()] : [];
  }

  private mirrorTasks(): void {
    const { state, tasksBefore } = this;
    if (!tasksBefore) return;
    this.tasksBefore = undefined;
    for (const [id, before] of tasksBefore) this.replace(before, operationRecord(state, state.ops.get(id)));
  }

  private replace(before: RecordChange | undefined, after: RecordChange | undefined): void {
    if (
      before &&
      after &&
      before.key === after.key &&
      before.space === after.space &&
      before.value === after.value &&
      before.dueAt === after.dueAt
    )
      return;
    if (before) this.change({ space: before.space, key: before.key });
    if (after) this.change(after);
  }
}
