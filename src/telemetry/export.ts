// Gets every span to the collector. Each transaction that ends spans holds one outbox record, which names the
// stretches of journal that they follow from. The node sends them from memory and then deletes the record; if it
// cannot, or dies, the record falls due, and any node makes them anew.
import type { Escort } from "../engine/committer.ts";
import type { Core } from "../engine/core.ts";
import { atMost } from "../engine/runtime.ts";
import type { Outbox } from "../engine/tracer.ts";
import { GATHER_SPANS_MS } from "../kernel/draft.ts";
import { SPACES, sortable } from "../kernel/records.ts";
import type { Owed, SpanBatch, Stretch } from "../kernel/spans.ts";
import type { RecordWrite, StoredRecord, Write } from "../store/store.ts";
import { invalid } from "../values/check.ts";
import { StepwellError } from "../values/errors.ts";
import { Courier, type Undelivered } from "./courier.ts";
import { OwedSpans } from "./owed.ts";
import type { TracingOptions } from "./tracer.ts";

/** Longer than a request may take by default, so that two nodes seldom send the same spans. */
const LEASE_MS = 15_000;
const PARCEL_LENGTH = 256 << 10;
/** Past this many on their way, spans wait in the store and not in memory. */
const MAX_PARCELS = 16;
const RECORDS_AT_ONCE = 100;
const MAX_PAUSE_MS = 30_000;
const MAX_RETRY_AFTER_MS = 3_600_000;
const LAST_EXPORT_MS = 2000;
const SALT = { space: "secret", key: "subject-hash" };

/** The spans of some transactions, gathered for one request. */
interface Parcel {
  keys: string[];
  stretches: Stretch[];
  texts: string[];
  length: number;
  stopTimer(): void;
}

const space = SPACES.outbox;
const failed = (message: string) => new StepwellError("export_failed", message);

function owedRecord(key: string, since: number, stretches: Stretch[], dueAt: number): RecordWrite {
  return { space, key, value: JSON.stringify({ since, stretches } satisfies Owed), dueAt };
}

class Exporter implements Outbox {
  private readonly core: Core;
  private readonly courier: Courier;
  private readonly owed: OwedSpans;
  private readonly ended = new WeakMap<Write, { stretch: Stretch; text: string }>();
  private readonly sending = new Map<Parcel, Promise<void>>();
  private parcel?: Parcel;
  private failures = 0;
  private pausedUntil = 0;

  constructor(core: Core, courier: Courier) {
    this.core = core;
    this.courier = courier;
    this.owed = new OwedSpans(core);
  }

  get paused(): boolean {
    return this.core.clock.now() < this.pausedUntil;
  }

  add(write: Write, stretch: Stretch, batch: SpanBatch): void {
    this.ended.set(write, { stretch, text: JSON.stringify(batch) });
  }

  readonly escort: Escort = (writes, token) => {
    const ended = writes.map((write) => this.ended.get(write));
    const stretches = ended.filter((one) => one !== undefined).map(({ stretch }) => stretch);
    if (stretches.length === 0) return undefined;
    const now = this.core.clock.now();
    const key = `${sortable(now)}/${token}`;
    const settle = (outcomes: (boolean | Error)[]) => {
      // What may or may not have landed is left to the record.
      if (outcomes.some((outcome) => outcome instanceof Error)) return;
      this.parcel ??= this.newParcel();
      const { parcel } = this;
      parcel.keys.push(key);
      for (const [index, one] of ended.entries()) {
        if (!one || !outcomes[index]) continue;
        parcel.stretches.push(one.stretch);
        parcel.texts.push(one.text);
        parcel.length += one.text.length;
      }
      if (parcel.length >= PARCEL_LENGTH) this.flush();
    };
    return { write: { token, records: [owedRecord(key, now, stretches, now + LEASE_MS)] }, settle };
  };

  /** Sends what has fallen due in the store. */
  async sendRecords(due: StoredRecord[]): Promise<void> {
    const inHand = new Set([this.parcel, ...this.sending.keys()].flatMap((parcel) => parcel?.keys ?? []));
    const records = due.filter(({ key }) => !inHand.has(key));
    const values = records.map(({ value }) => JSON.parse(value) as Owed | SpanBatch);
    let failure = await this.deliver(values.filter((value) => "spans" in value));
    const stretches = values.flatMap((value) => ("stretches" in value ? value.stretches : []));
    for await (const batches of failure ? [] : this.owed.of(stretches)) {
      failure = await this.deliver(batches);
      if (failure) break;
    }
    const { committer } = this.core;
    if (!failure) return void (await committer.write(records.map(({ key }) => ({ space, key }))));
    // Due again when the pause ends, rather than when the lease does.
    const dueAt = this.pause(failure);
    await Promise.all(
      records.map((record) => committer.write([{ ...record, dueAt, expect: record.version }])),
    );
    this.report(failure);
  }

  /** A short-lived process would otherwise leave its last spans for the next one to send. */
  async finish(): Promise<void> {
    this.flush();
    await Promise.all(this.sending.values());
    const { store, clock } = this.core;
    while (!this.paused) {
      const now = clock.now() + GATHER_SPANS_MS;
      const { records } = await store.take({
        spaces: [space],
        now,
        leaseMs: LEASE_MS,
        limit: RECORDS_AT_ONCE,
      });
      if (records.length === 0) return;
      await this.sendRecords(records);
    }
  }

  private newParcel(): Parcel {
    const stopTimer = this.core.clock.after(GATHER_SPANS_MS, () => this.flush());
    return { keys: [], stretches: [], texts: [], length: 0, stopTimer };
  }

  private flush(): void {
    const { parcel } = this;
    if (!parcel) return;
    this.parcel = undefined;
    parcel.stopTimer();
    const sent = this.sendParcel(parcel).catch(this.core.chores.trouble);
    this.sending.set(
      parcel,
      sent.finally(() => this.sending.delete(parcel)),
    );
  }

  private async sendParcel({ keys, stretches, texts }: Parcel): Promise<void> {
    const { committer, clock } = this.core;
    const records: RecordWrite[] = keys.map((key) => ({ space, key }));
    const mayGo = !this.paused && this.sending.size < MAX_PARCELS;
    const failure = mayGo ? await this.courier.deliver(texts) : undefined;
    if (failure) this.pause(failure);
    if (failure || !mayGo) {
      const first = keys[0] as string;
      const dueAt = Math.max(this.pausedUntil, clock.now());
      records[0] = owedRecord(first, Number.parseInt(first, 10), stretches, dueAt);
    } else this.failures = 0;
    await committer.write(records);
    if (failure) this.report(failure);
  }

  private async deliver(batches: SpanBatch[]): Promise<Undelivered | undefined> {
    if (batches.length === 0) return undefined;
    const failure = await this.courier.deliver(batches.map((batch) => JSON.stringify(batch)));
    if (!failure) this.failures = 0;
    return failure;
  }

  /** Requests that were on their way together count as one failure. */
  private pause({ retryAfterMs = 0 }: Undelivered): number {
    const backoffMs = this.paused ? 0 : Math.min(500 * 2 ** this.failures++, MAX_PAUSE_MS);
    // Nodes that failed together come back apart.
    const pauseMs = Math.max(backoffMs * (1 - Math.random() / 4), Math.min(retryAfterMs, MAX_RETRY_AFTER_MS));
    this.pausedUntil = Math.max(this.pausedUntil, this.core.clock.now() + Math.ceil(pauseMs));
    return this.pausedUntil;
  }

  private report({ error }: Undelivered): void {
    this.core.chores.trouble(failed(`Spans cannot be exported, and are kept until they can: ${error}`));
  }
}

export async function startExport(core: Core, options: TracingOptions): Promise<Outbox> {
  const { chores, committer, clock } = core;
  await committer.write([{ ...SALT, value: core.ids.hex(64), expect: null }]);
  const { value: salt } = (await core.reader.record(SALT)) as StoredRecord;
  const courier = new Courier({ ...options, salt }, (warning) => chores.trouble(failed(warning)));
  const refused = await courier.deliver([]);
  if (refused) {
    await courier.close();
    throw invalid(refused.error);
  }
  const exporter = new Exporter(core, courier);
  committer.escort = exporter.escort;
  const lane = chores.addLane({
    spaces: [space],
    leaseMs: LEASE_MS,
    room: () => (exporter.paused ? 0 : RECORDS_AT_ONCE),
    handleAll: (records) => exporter.sendRecords(records),
  });
  core.onClosed.push(async () => {
    const last = Promise.all([lane.look(), exporter.finish()]);
    await atMost(clock, LAST_EXPORT_MS, last).catch(chores.trouble);
    await courier.close();
  });
  return exporter;
}
