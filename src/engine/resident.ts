// One run in this node's memory: its state, the commands on their way to disk, and its execution if it has one.
import { decide, FENCED, runNotFound } from "../kernel/decide.ts";
import { Draft } from "../kernel/draft.ts";
import type { JournalEvent } from "../kernel/events.ts";
import { apply } from "../kernel/fold.ts";
import { chunkEvents } from "../kernel/journal-text.ts";
import { SPACES, stale } from "../kernel/records.ts";
import { mayWork, nextDueAt, nextGate, RunState } from "../kernel/state.ts";
import type { Write } from "../store/store.ts";
import { hasCode, StepwellError } from "../values/errors.ts";
import type { Writer } from "./committer.ts";
import type { Core } from "./core.ts";
import { Fifo } from "./driving/fifo.ts";
import { RunHost } from "./driving/host.ts";
import { freeKeptSlots } from "./driving/winding-down.ts";
import { type Entry, isAwaited, stillStands, withoutCallers, withoutGuarded } from "./entry.ts";
import { RunWriter } from "./run-writer.ts";

/** An owner that wrote this recently would win most races for the next event number. */
const HOT_MS = 50;
/** A run's commands wait for the next commit once this much has gathered. */
const MAX_DRAFT_LENGTH = 2 << 20;
/** Further behind than this, a run is read from its snapshot. */
const MAX_TAIL_LENGTH = 128 << 10;
const OWNERSHIP = new Set(["run.claimed", "run.released", "run.retried"]);

export class Resident implements Writer {
  readonly core: Core;
  /** Ahead of the disk by the commands in flight. */
  state: RunState;
  /** The events before this number are on disk. */
  committedSeq = 0;
  /** The state is being read, and must not be acted on. */
  loading = false;
  host?: RunHost;
  /** Called whenever more of the run is known to be on disk, or with the error that makes it unknowable. */
  watchers?: Set<(error?: Error) => void>;
  /** `core.changes` when the state was last known to be current. Undefined until it is loaded. */
  freshAt?: number;
  /** Kept by `Residents`. */
  inUse = false;
  private writer = new RunWriter();
  private draft?: Draft;
  private decided: Entry[] = [];
  private undecided?: Fifo<Entry>;
  private inFlight?: {
    entries: Entry[];
    events: JournalEvent[];
    write: Write;
    changes: number;
    abortedOn?: string;
  };
  private enqueued = false;
  private failures = 0;
  private counted = false;
  private timer?: { dueAt: number; cancel(): void };

  constructor(core: Core, runId: string, isNew: boolean) {
    this.core = core;
    this.state = new RunState(runId);
    if (isNew) this.freshAt = core.changes;
  }

  get mine(): boolean {
    return this.state.owner === this.core.id;
  }

  get busy(): boolean {
    return this.loading || this.draft !== undefined || this.inFlight !== undefined;
  }

  private get draftIsFull(): boolean {
    return this.draft !== undefined && this.draft.text.length + this.draft.recordsLength > MAX_DRAFT_LENGTH;
  }

  /** The state, if it is all on disk. */
  get settledState(): RunState | undefined {
    return !this.loading && this.freshAt !== undefined && this.state.seq === this.committedSeq
      ? this.state
      : undefined;
  }

  submit(entry: Entry): void {
    entry.now ??= this.core.clock.now();
    if (!isAwaited(entry, this.state)) this.freshen();
    if (this.loading || this.undecided?.size || this.draftIsFull) {
      this.undecided ??= new Fifo();
      this.undecided.push(entry);
    } else {
      this.decide(entry);
      this.react();
    }
  }

  /** Reads the run if it was never read, or if another process may have moved it. An owner learns by its fence. */
  freshen(): void {
    if (this.freshAt !== this.core.changes && !this.mine) this.refresh();
  }

  refresh(): void {
    if (this.busy) return;
    const known = this.committedSeq > 0 && this.settledState;
    void this.reload(() => (known ? this.readTail() : this.learn(this.committedSeq, this.mine)));
  }

  release(): void {
    this.dropHost("The node is handing the run back.", true);
    this.submit({ command: "release", args: { node: this.core.id } });
  }

  dropHost(reason: string, forGood = false): void {
    const { host } = this;
    this.host = undefined;
    host?.drop(reason);
    if (!forGood) this.react();
  }

  /** Lets go of timers and promises. The run itself is safe on disk. */
  dispose(reason: string): void {
    this.timer?.cancel();
    this.dropHost(reason, true);
  }

  private decide(entry: Entry): void {
    const { state, core } = this;
    const foreign = state.owner !== undefined && !this.mine;
    if (
      foreign &&
      entry.forward &&
      ((entry.conflicts ?? 0) > 1 || core.clock.now() - state.updatedAt < HOT_MS)
    ) {
      entry.forward(state.owner as string);
      return;
    }
    this.draft ??= new Draft(state, core.tracer?.exporting);
    const { draft } = this;
    const before = draft.events.length;
    entry.error = undefined;
    try {
      if (entry.project !== undefined && state.start?.project !== entry.project) throw runNotFound(state.id);
      if (entry.records?.some((record) => record.expect !== undefined && draft.touches(record)))
        throw stale();
      entry.result = decide(draft, entry.command, entry.args as never, entry.now as number, entry.epoch);
      if (entry.records) for (const record of entry.records) draft.change(record);
    } catch (error) {
      entry.error = error as Error;
    }
    if (entry.receipt) for (const record of entry.receipt(entry)) draft.change(record);
    for (let index = before; index < draft.events.length; index++) {
      const event = draft.events[index] as JournalEvent;
      this.host?.add(event);
      if (event.kind === "step.scheduled") core.takers.scheduled(state, event.op);
    }
    this.decided.push(entry);
    if (draft.events.length > before) this.host?.poke();
    if (!this.state.owner && mayWork(state) && entry.command !== "claim" && core.wants(state)) {
      this.decide({ command: "claim", args: { node: core.id }, now: entry.now });
    }
  }

  /** Does whatever the state now calls for. */
  private react(): void {
    if (this.loading) return;
    const { state, core, mine } = this;
    // One in line at a gate must leave its room to the runs that hold the slots.
    const working = mine && state.awakeSince !== undefined && !nextGate(state);
    if (working !== this.counted) core.countWorking(working ? 1 : -1);
    this.counted = working;
    // An unowned run's timer is a record.
    const dueAt = mine ? nextDueAt(state) : undefined;
    if (dueAt !== this.timer?.dueAt) this.setTimer(dueAt);
    if (mine && !this.host && !this.undecided?.size) {
      // An attempt that no execution holds has no body, so it is given up like a dead node's.
      if (core.closing || state.paused || state.ops.running > 0) {
        this.submit({ command: "release", args: { node: core.id } });
        return;
      }
      this.host = new RunHost(this, [...(this.inFlight?.events ?? []), ...(this.draft?.events ?? [])]);
    }
    if (this.draft && !this.inFlight && !this.enqueued) {
      this.enqueued = true;
      core.committer.enqueue(this);
    }
    core.residents.review(this);
  }

  private setTimer(dueAt: number | undefined): void {
    this.timer?.cancel();
    const fire = () => {
      this.timer = undefined;
      this.submit({ command: "tick", args: undefined });
    };
    const { clock } = this.core;
    this.timer = dueAt === undefined ? undefined : { dueAt, cancel: clock.after(dueAt - clock.now(), fire) };
  }

  private decideBacklog(): void {
    while (this.undecided?.size && !this.draftIsFull) this.decide(this.undecided.shift() as Entry);
  }

  takeWrite(token: string): Write | undefined {
    const { draft, decided: entries } = this;
    this.enqueued = false;
    if (!draft) return undefined;
    for (const entry of entries) if (!entry.error) entry.capture?.(this.state);
    const { core, state } = this;
    if (state.start?.gates && !core.closing && core.lingering.of(state.id)) draft.abortedOn ??= core.id;
    const outbox = core.tracer?.outbox;
    const spans = outbox && draft.takeSpans();
    const write = this.writer.write(draft, token);
    if (spans) outbox.add(write, [state.id, state.seq - draft.events.length, state.seq], spans);
    core.taskTypes.addTo(write.records);
    this.inFlight = {
      entries,
      events: draft.events,
      write,
      changes: core.changes,
      abortedOn: draft.abortedOn,
    };
    this.draft = undefined;
    this.decided = [];
    if (this.undecided?.size) {
      this.decideBacklog();
      this.react();
    }
    return write;
  }

  settle(outcome: boolean | Error): void {
    const { entries, events, write, changes, abortedOn } = this.inFlight as NonNullable<Resident["inFlight"]>;
    this.inFlight = undefined;
    if (outcome !== true) {
      this.rebase(entries, outcome || undefined);
      return;
    }
    this.committedSeq += events.length;
    this.freshAt = changes;
    this.failures = 0;
    if (write.records.length > 0) this.core.chores.committed(write);
    if (abortedOn === this.core.id && write.records.some(({ space }) => space === SPACES.slot))
      this.freeKeptSlots();
    // Before any body starts, so that one cancelled in the same commit never does.
    this.showHost();
    for (const entry of entries) {
      if (entry.error) (entry.reject ?? entry.onStale ?? this.unheard).call(this, entry.error);
      else if (entry.result !== FENCED) entry.resolve?.(entry.result as never);
      else if (entry.host === this.host && entry.epoch === this.host?.epoch)
        this.dropHost("The run is no longer this node's.");
    }
    this.announce();
  }

  private freeKeptSlots(): void {
    freeKeptSlots(this.core, this.state).catch(this.core.chores.trouble);
  }

  /** The engine's own commands can outlive their run: its start was refused, or it was removed. */
  private unheard(error: Error): void {
    if (!hasCode(error, "run_not_found")) this.core.report(error);
  }

  stalled(error: Error): void {
    const told = new StepwellError(
      "store_unavailable",
      `${error.message} The command may still take effect; repeat it with the same key or event id.`,
    );
    for (const entry of [...(this.inFlight?.entries ?? []), ...this.decided]) entry.reject?.(told);
    const waiting = this.undecided?.takeAll() ?? [];
    for (const entry of withoutCallers(waiting, error)) this.undecided?.push(entry);
  }

  private showHost(): void {
    const end = this.settledState?.end;
    if (end) this.dropHost(`The run has ended (${end.status}).`, true);
    this.host?.show();
    this.host?.poke();
  }

  private announce(error?: Error): void {
    if (this.watchers) for (const watcher of this.watchers) watcher(error);
    this.react();
  }

  /** The commit did not land: read what is really there, and decide every command again. */
  private rebase(refused: Entry[], error?: Error): void {
    const { core, committedSeq, mine, decided } = this;
    const kept = error ? withoutCallers(refused, error) : refused;
    const acting = mine || [...kept, ...decided].some((entry) => entry.host);
    this.draft = undefined;
    this.decided = [];
    if (this.host && this.host.shownSeq > committedSeq) this.dropHost("The run is being replayed.", true);
    this.host?.retract(committedSeq);
    if (error && kept.length === refused.length && this.failures === 0) core.outage.refused(error);
    void this.reload(
      async () => {
        if (error) await core.outage.backOff(this.failures++);
        await this.learn(committedSeq, acting);
      },
      () => {
        // With no event missed, it was a guard that refused the commit.
        const again = [
          ...(!error && this.committedSeq === committedSeq ? withoutGuarded(kept) : kept),
          ...decided,
        ];
        for (const entry of again) entry.conflicts = (entry.conflicts ?? 0) + 1;
        return [...again, ...(this.undecided?.takeAll() ?? [])].filter((entry) =>
          stillStands(entry, this.host),
        );
      },
    );
  }

  /** Takes in what others wrote from event `from` on. `acting`: the execution believed that it owned the run. */
  private async learn(from: number, acting: boolean): Promise<void> {
    const loaded = await this.core.reader.load(this.state.id);
    const { id, seq } = loaded.state;
    const missed = this.host ? await this.core.reader.events(id, from, seq) : [];
    this.state = loaded.state;
    this.committedSeq = seq;
    this.writer = new RunWriter(loaded);
    this.tellHost(missed, acting);
  }

  /** Folds what others added into the state in hand, so that a wide run is not read whole at every poll. */
  private async readTail(): Promise<void> {
    const { state, committedSeq: from, mine } = this;
    // A store counts the text as it is stored, which encryption can make several times as long.
    const maxLength = 8 * MAX_TAIL_LENGTH;
    const { chunks } = await this.core.reader.journal({ runId: state.id, from, maxLength });
    const added = chunks.filter(({ seq }) => seq >= from);
    const length = added.reduce((sum, { text }) => sum + text.length, 0);
    if (chunks.length === 0 || length >= MAX_TAIL_LENGTH) return this.learn(from, mine);
    const missed = added.flatMap(({ text }) => chunkEvents(text));
    for (const event of missed) apply(state, event);
    this.committedSeq = state.seq;
    if (length > 0) this.writer.overtaken(length);
    this.tellHost(missed, mine);
  }

  private tellHost(missed: JournalEvent[], acting: boolean): void {
    if (this.state.seq === 0 || (acting && missed.some(({ kind }) => OWNERSHIP.has(kind)))) {
      this.dropHost("Another node has taken the run over.", true);
    }
    if (acting && this.state.end && this.state.start.gates) this.freeKeptSlots();
    for (const event of missed) this.host?.add(event);
  }

  private async reload(
    read: () => Promise<void>,
    backlog = () => this.undecided?.takeAll() ?? [],
  ): Promise<void> {
    const { core } = this;
    const { changes } = core;
    this.loading = true;
    core.residents.review(this);
    let failure: Error | undefined;
    try {
      await core.outage.outlast(read, (error) => this.stalled(error));
    } catch (error) {
      failure = error as Error;
    }
    const entries = backlog();
    this.loading = false;
    if (failure) {
      withoutCallers(entries, failure);
      this.dropHost(failure.message, true);
      this.state = new RunState(this.state.id);
      this.freshAt = undefined;
    } else {
      this.freshAt = changes;
      this.showHost();
      this.undecided ??= new Fifo();
      for (const entry of entries) this.undecided.push(entry);
      this.decideBacklog();
    }
    this.announce(failure);
  }
}
