// Admits runs at gates. All the gates that have changed share one read, and none is read that has not.
import type { Gate, Start } from "../../kernel/events.ts";
import { gateOfKey, type Queued, SPACES } from "../../kernel/records.ts";
import { nextGate } from "../../kernel/state.ts";
import { isUnavailable } from "../../store/errors.ts";
import type { RecordQuery, StoredRecord } from "../../store/store.ts";
import { hasCode } from "../../values/errors.ts";
import type { Core } from "../core.ts";
import { dispatch } from "../dispatch.ts";
import { liveNodes } from "../membership.ts";
import { Door, type InLine, type Look, type Next, type Sight } from "./door.ts";
import { indexOf, type Place } from "./free-places.ts";

const MAX_DOORS_A_READ = 200;

const inLine = ({ key, value }: StoredRecord): InLine => Object.assign(JSON.parse(value) as Queued, { key });

export class Gates {
  private readonly core: Core;
  private readonly doors = new Map<string, Door>();
  private readonly changed = new Set<Door>();
  private readonly first: number;
  private looking = false;

  constructor(core: Core) {
    this.core = core;
    this.first = Number.parseInt(core.id.slice(-6), 16);
  }

  get idle(): boolean {
    return !this.looking;
  }

  /** Takes up the record which says that a gate may admit a run. `found`: another node may have left it. */
  marked({ key, version }: Pick<StoredRecord, "key" | "version">, found = false): void {
    if (key.includes("/")) {
      // The mark of one run, which was started in its caller's transaction, becomes the gate's own.
      this.putOff(gateOfKey(key), undefined, 0, key);
      return;
    }
    const door = this.door(key);
    if (found) door.doubt();
    door.mark = version;
    door.spentMark = undefined;
    this.look(door);
  }

  /** This node has deleted a slot's record. */
  freed(slotKey: string): void {
    this.doors.get(gateOfKey(slotKey))?.free(indexOf(slotKey));
  }

  /** Forgets the shared gates at which nothing is going on. */
  tidy(): void {
    for (const door of this.doors.values()) this.forgetIfIdle(door, true);
  }

  /** Calls `commit` to start a run. Where a gate has room and no line, the run passes it in that same commit. */
  enter<T>(start: Start, runId: string, commit: () => Promise<T>): Promise<T> {
    const { gates, notBefore, program } = start;
    const { catalog, closing, settings } = this.core;
    const drives = !closing && !settings.passing && catalog.programs.has(program);
    return gates?.length && notBefore === undefined && drives
      ? this.walkIn(gates, start.priority ?? 0, runId, commit)
      : commit();
  }

  private async walkIn<T>(
    gates: Gate[],
    priority: number,
    runId: string,
    commit: () => Promise<T>,
  ): Promise<T> {
    const doors = gates.map(({ id }) => this.door(id));
    const places: (Place | undefined)[] = [];
    const failure = await new Promise<{ error: unknown } | undefined>((done) => {
      let left = doors.length;
      let failure: { error: unknown } | undefined;
      for (const [index, door] of doors.entries()) {
        const answer = (place?: Place, failed?: { error: unknown }) => {
          places[index] = place;
          failure ??= failed;
          if (--left === 0) done(failure);
        };
        const gate = gates[index] as Gate;
        door.gate ??= gate;
        if (door.arrive({ runId, gate, priority, answer })) this.look(door);
      }
    });
    try {
      if (failure) throw failure.error;
      const started = commit();
      this.pass(runId, places);
      return await started;
    } finally {
      for (const [index, door] of doors.entries()) this.leave(door, places[index]);
    }
  }

  /** If another node was first to a place, these are refused and the run is started into the line. */
  private pass(runId: string, places: (Place | undefined)[]): void {
    const state = this.core.residents.peek(runId)?.state;
    for (let left = places.length; left > 0 && state?.seq; left--) {
      const gateId = nextGate(state)?.id;
      const place = places.find((place) => place?.gateId === gateId);
      if (!place) return;
      // The start's own caller is told of a failed commit.
      dispatch(this.core, runId, "admit", place).catch(() => this.doors.get(place.gateId)?.doubt());
    }
  }

  private door(id: string): Door {
    let door = this.doors.get(id);
    if (!door) {
      door = new Door(id);
      this.doors.set(id, door);
    }
    return door;
  }

  private leave(door: Door, place: Place | undefined): void {
    door.leave(place);
    if (door.mark !== undefined && !this.core.closing) this.look(door);
    else this.forgetIfIdle(door);
  }

  private forgetIfIdle(door: Door, evenShared = this.core.closing): void {
    if (!door.idle || (door.shared && !evenShared) || this.doors.get(door.id) !== door) return;
    this.doors.delete(door.id);
    if (door.spentMark) this.putOff(door.id, door.spentMark, undefined);
  }

  private look(door: Door): void {
    this.changed.add(door);
    if (this.looking) return;
    this.looking = true;
    this.core.clock.soon(this.lookAtChanged);
  }

  private readonly lookAtChanged = async (): Promise<void> => {
    const doors: Door[] = [];
    for (const door of this.changed) {
      this.changed.delete(door);
      if (doors.push(door) === MAX_DOORS_A_READ) break;
    }
    try {
      await this.round(doors);
    } catch (error) {
      for (const door of doors) door.fail(error);
      this.core.chores.trouble(error);
    }
    for (const door of doors) this.forgetIfIdle(door);
    this.looking = this.changed.size > 0;
    if (this.looking) this.core.clock.soon(this.lookAtChanged);
  };

  private async round(doors: Door[]): Promise<void> {
    const { core } = this;
    const queries: RecordQuery[] = [];
    const looks = doors.map((door) => door.begin(queries));
    const [pages, limitOf] = await Promise.all([
      core.reader.scans(queries),
      core.catalog.limitsOf(looks.flatMap(({ gate }) => gate ?? [])),
    ]);
    let at = 0;
    const seen = looks.map((look) => ({
      look,
      line: (pages[at++] as StoredRecord[]).map(inLine),
      places: look.gate && !look.known ? (pages[at++] as StoredRecord[]) : [],
    }));
    const isServed = await this.servedCheck(seen.flatMap(({ line }) => line));
    const now = core.clock.now();
    for (const [index, { look, line, places }] of seen.entries()) {
      const door = doors[index] as Door;
      const sight = {
        limit: look.gate ? limitOf(look.gate) : 0,
        places,
        line,
        now,
        first: this.first,
        isServed,
      };
      const admit = (runId: string, place: Place) => this.admit(door, runId, place);
      this.follow(door, look, door.settle(look, sight, admit));
    }
  }

  private async servedCheck(queued: Queued[]): Promise<Sight["isServed"]> {
    const { core } = this;
    const isOwn = ({ program, rootId }: Queued) =>
      core.catalog.programs.has(program) && core.roots?.has(rootId) !== false;
    const nodes = queued.every(isOwn) ? [] : [...(await liveNodes(core)).values()];
    return (run) => isOwn(run) || nodes.some(({ programs }) => programs.includes(run.program));
  }

  private admit(door: Door, runId: string, place: Place): void {
    const leave = () => this.leave(door, place);
    dispatch(this.core, runId, "admit", place).then(leave, (error) => {
      door.doubt();
      if (!hasCode(error, "stale") && !hasCode(error, "store_full") && !isUnavailable(error))
        door.passOver(runId);
      this.core.chores.trouble(error);
      leave();
    });
  }

  private follow(door: Door, { mark }: Look, next: Next): void {
    if (next === "look" || door.mark !== mark) {
      if (!this.core.closing || door.hasArrivals) this.look(door);
    } else if (next !== "wait" && mark !== undefined) {
      door.mark = undefined;
      if (next.dueAt === undefined) door.spentMark = mark;
      else this.putOff(door.id, mark, next.dueAt);
    }
  }

  /** Makes a gate's mark due then or, with no time, deletes it. */
  private putOff(
    key: string,
    expect: string | undefined,
    dueAt: number | undefined,
    replaced?: string,
  ): void {
    const { committer, chores } = this.core;
    const space = SPACES.gate;
    const mark = { space, key, expect, dueAt, value: dueAt === undefined ? undefined : "" };
    committer
      .write(replaced ? [mark, { space, key: replaced }] : [mark])
      .then(() => dueAt === undefined || chores.wake(space, dueAt), chores.trouble);
  }
}
