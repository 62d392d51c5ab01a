// Everything that must happen later is a record with a due time. This is where a node finds them.
import { readySpace, runOfKey, SPACES } from "../../kernel/records.ts";
import { isUnavailable } from "../../store/errors.ts";
import type { StoredRecord, Write } from "../../store/store.ts";
import { hasCode, messageOf } from "../../values/errors.ts";
import { SCRUB_SPACE, scrub } from "../api/erase.ts";
import { LIMIT_SPACE } from "../catalog.ts";
import type { Core } from "../core.ts";
import { answerMail, dispatch, MAIL_SPACE, REPLY_SPACE } from "../dispatch.ts";
import { freeSlot } from "../driving/winding-down.ts";
import { markLines } from "../gates/raised-limit.ts";
import { Unblocker } from "./blocked.ts";
import { FollowUps } from "./follow-ups.ts";

import { Lane, type LaneSpec } from "./lane.ts";
import { deliverMessage } from "./messages.ts";
import { Reaper } from "./reaper.ts";
import { removeWhenDue } from "./removal.ts";
import { startRetention } from "./retention.ts";
import { startSchedules } from "./schedules.ts";
import { addToTotals } from "./spending.ts";
import { Stranded } from "./stranded.ts";
import { serveTerms } from "./terms.ts";
import { EVENT_SPACE, matchTopic, PARKED_SPACE } from "./topics.ts";

/** Hints make most things prompt. This is what makes them certain. */
const POLL_MS = 500;
const MIN_HINT_GAP_MS = 2;
const LEASE_MS = 2000;
const SCRUB_LEASE_MS = 600_000;

/** For any record that only has to go when it falls due. Its keys begin with what they are for. */
export const EXPIRING_SPACE = "expiring";

/** Deleted when they fall due. */
const EXPIRING = [EXPIRING_SPACE, EVENT_SPACE, REPLY_SPACE, SPACES.ticket];

export class Chores {
  readonly ready: Lane;
  readonly followUps: FollowUps;
  /** Called when a record is put in a space, here or perhaps elsewhere. */
  private readonly listeners = new Map<string, Set<() => void>>();
  private readonly core: Core;
  private readonly lanes: Lane[] = [];
  private readonly bySpace = new Map<string, Lane>();
  private readonly reaper: Reaper;
  private readonly unblocker: Unblocker;
  private readonly stranded: Stranded;
  private stopPolling?: () => void;
  private stopHinting?: () => void;
  private hint: "none" | "handling" | "again" = "none";
  private lastTrouble = "";

  constructor(core: Core) {
    this.core = core;
    this.reaper = new Reaper(core);
    this.unblocker = new Unblocker(core);
    this.stranded = new Stranded(core);
    this.followUps = new FollowUps(core, {
      [SPACES.message]: deliverMessage,
      [SPACES.topic]: matchTopic,
    });
    this.ready = new Lane(core, {
      spaces: [],
      prefixes: this.trees,
      leaseMs: LEASE_MS,
      prompt: true,
      room: () => core.room,
      handle: async ({ key, value: delayMs }) => {
        const claim = async () => core.closing || dispatch(core, runOfKey(key), "claim", { node: core.id });
        return delayMs ? core.clock.after(Number(delayMs), () => claim().catch(this.trouble)) : claim();
      },
    });
  }

  get idle(): boolean {
    return this.followUps.idle && this.core.gates.idle;
  }

  private readonly trees = () => this.core.roots && [...this.core.roots].map((root) => `${root}/`);

  /** Reports a chore's failure, once however often it repeats. */
  readonly trouble = (error: unknown): void => {
    if (hasCode(error, "stale") || isUnavailable(error) || messageOf(error) === this.lastTrouble) return;
    this.lastTrouble = messageOf(error);
    this.core.report(error);
  };

  addLane(spec: LaneSpec): Lane {
    return this.register(new Lane(this.core, spec));
  }

  /** `listener` is a hint that the space may have new records. Gives the way to stop listening. */
  listen(space: string, listener: () => void): () => void {
    const listeners = this.listeners.get(space) ?? new Set();
    this.listeners.set(space, listeners.add(listener));
    return () => listeners.delete(listener) && listeners.size === 0 && this.listeners.delete(space);
  }

  async start(): Promise<void> {
    const { core, followUps } = this;
    const { programs } = core.catalog;
    // A node that drives only its own runs leaves shared work to others until it has a run.
    const shared = () => (core.roots?.size === 0 ? [] : undefined);
    const lane = (
      spaces: string[],
      prefixes: LaneSpec["prefixes"],
      handle: LaneSpec["handle"],
      more?: Pick<LaneSpec, "prompt" | "large">,
    ) => this.addLane({ spaces, prefixes, handle, leaseMs: LEASE_MS, ...more });
    this.ready.spec.spaces.push(...[...programs.keys()].map(readySpace));
    this.register(this.ready);
    lane([SPACES.timer], this.trees, ({ key }) => dispatch(core, runOfKey(key), "tick", undefined));
    lane([SPACES.message], this.trees, (record) => followUps.handle(record), { large: true });
    lane([PARKED_SPACE], shared, (record) => this.expire(record), { large: true });
    lane([SPACES.topic, SPACES.gate], shared, async (record) =>
      record.space === SPACES.gate ? core.gates.marked(record, true) : followUps.handle(record),
    );
    lane([SPACES.lease, SPACES.slot, SPACES.removal, ...EXPIRING], shared, (record) => this.expire(record));
    this.addLane({
      spaces: [SPACES.spend],
      prefixes: shared,
      leaseMs: LEASE_MS,
      handleAll: (records) => addToTotals(core, records),
    });
    if (!core.settings.passing)
      lane(
        [MAIL_SPACE],
        () => [`${core.id}/`],
        (record) => answerMail(core, record),
        { prompt: true },
      );
    if (!core.roots) {
      lane([LIMIT_SPACE], undefined, (record) => markLines(core, record));
      this.addLane({
        spaces: [SCRUB_SPACE],
        leaseMs: SCRUB_LEASE_MS,
        handle: (record) => scrub(core, record),
      });
      serveTerms(core);
      await startSchedules(core);
      if (core.settings.retention) await startRetention(core, core.settings.retention);
    }
    core.store.onChange(() => this.changed());
    await this.reaper.reap().catch(this.trouble);
    this.poll();
  }

  stop(): void {
    this.stopPolling?.();
    this.stopHinting?.();
    for (const lane of this.lanes) lane.stop();
    this.core.gates.tidy();
    this.tellListeners();
  }

  /** Acts on the records that this node has just written, without waiting for a poll. */
  committed({ token, records }: Pick<Write, "token" | "records">): void {
    this.core.taskTypes.committed(records);
    for (const { space, key, value, dueAt } of records) {
      if (value === undefined && space === SPACES.slot) this.core.gates.freed(key);
      if (value === undefined) continue;
      for (const listener of this.listeners.get(space) ?? []) listener();
      if (dueAt === undefined) continue;
      if (space === SPACES.gate) this.core.gates.marked({ key, version: token });
      else if (this.followUps.covers(space))
        void this.followUps.handle({ space, key, value, dueAt, version: token });
      else this.wake(space, dueAt);
    }
  }

  wake(space: string, at: number): void {
    this.bySpace.get(space)?.wakeAt(at);
  }

  /** Looks at everything now. */
  poll(): void {
    const { core } = this;
    this.stopPolling?.();
    if (core.closing) return;
    this.stopPolling = core.clock.after(POLL_MS, () => this.poll(), true);
    core.gates.tidy();
    for (const lane of this.lanes) if (!lane.spec.prompt) void lane.look();
    this.changed();
    for (const chore of [this.reaper.reap(), this.unblocker.retry(), this.stranded.free()])
      chore.catch(this.trouble);
  }

  private register(lane: Lane): Lane {
    this.lanes.push(lane);
    for (const space of lane.spec.spaces) this.bySpace.set(space, lane);
    return lane;
  }

  private tellListeners(): void {
    for (const listeners of this.listeners.values()) for (const listener of listeners) listener();
  }

  private changed(): void {
    const { core } = this;
    core.changes++;
    if (this.hint !== "none") this.hint = "again";
    if (this.hint !== "none" || core.closing) return;
    this.hint = "handling";
    const began = core.clock.now();
    for (const lane of this.lanes) if (lane.spec.prompt) void lane.look();
    this.tellListeners();
    const rest = () => {
      if (core.closing) return;
      // Under a stream of hints, looking takes at most a fifth of the time.
      const restMs = Math.min(Math.max(MIN_HINT_GAP_MS, 4 * (core.clock.now() - began)), POLL_MS);
      const rested = () => {
        const again = this.hint === "again";
        this.hint = "none";
        if (again) this.changed();
      };
      this.stopHinting = core.clock.after(restMs, rested, true);
    };
    core.residents.poll().catch(this.trouble).then(rest);
  }

  private expire(record: StoredRecord): Promise<unknown> {
    const { space, key, value, version } = record;
    if (space === SPACES.slot) return freeSlot(this.core, record);
    if (space === SPACES.removal) return removeWhenDue(this.core, record);
    const gone = { space, key, expect: version };
    if (space !== SPACES.lease) return this.core.committer.write([gone]);
    const { runId, op } = JSON.parse(value);
    return dispatch(this.core, runId, "loseTask", { op, leaseId: key }, { records: [gone] });
  }
}
