// The audit log. Entries made together share a record, and the record shares the commit of their commands.
import type { Writer } from "../engine/committer.ts";
import type { Core } from "../engine/core.ts";
import { descending, SPACES } from "../kernel/records.ts";
import type { Write } from "../store/store.ts";
import { checkInteger, invalid } from "../values/check.ts";
import { digest } from "../values/digest.ts";
import { quote } from "../values/errors.ts";
import { MAX_PAGE_SIZE } from "../values/limits.ts";
import type { Sender } from "../values/run.ts";

const MAX_SHEET_ENTRIES = 200;
/** One call looks at no more entries than this, however few of them pass its filter. */
const MAX_SEARCHED = 100_000;
/** A poll has an entry of its own after a pause this long, and when the last one is this old. */
const [POLL_PAUSE_MS, POLL_SPAN_MS] = [300_000, 86_400_000];
const MAX_POLLS = 10_000;

export interface AuditEntry {
  at: Date;
  /** The operation's name. */
  action: string;
  who: Sender;
  /** The run, workflow, definition, event or key that it was about. */
  target: string | null;
  /** `allowed`, or the code of the refusal. */
  outcome: string;
}

export interface AuditFilter {
  action?: string;
  target?: string;
  keyId?: string;
  cursor?: string | null;
  /** Default 50. */
  limit?: number;
}

export interface AuditPage {
  /** Latest first. */
  entries: AuditEntry[];
  /** Null on the last page. A page before it may be short, or empty, under a filter. */
  cursor: string | null;
}

export interface PolledRead extends Pick<AuditEntry, "action" | "who" | "target"> {
  /** Never stored. They tell a repeat from a read of something else, such as the next page. */
  args: unknown;
  refusal?: string;
}

type Stored = Omit<AuditEntry, "at"> & { at: number };

/** One write of a sheet. */
class Printing {
  resolve!: () => void;
  reject!: (error: Error) => void;
  readonly landed = new Promise<void>((resolve, reject) => Object.assign(this, { resolve, reject }));
  urgent = false;

  constructor() {
    this.landed.catch(() => {});
  }
}

/** Entries that share a record. It is written again when one of them changes, never twice at once. */
class Sheet implements Writer {
  readonly entries: Stored[] = [];
  /** It has been written, and takes no more entries. */
  sealed = false;
  private readonly core: Core;
  private readonly key: string;
  private next?: Printing;
  private current?: Printing;

  constructor(core: Core, key: string) {
    this.core = core;
    this.key = key;
    core.committer.ride(this);
  }

  changed(): Printing {
    this.next ??= new Printing();
    return this.next;
  }

  /** Commits it now, unless it has had a ride. */
  hurry(printing: Printing): Promise<void> {
    if (printing === this.next && !printing.urgent) {
      printing.urgent = true;
      if (!this.current) this.core.committer.enqueue(this);
    }
    return printing.landed;
  }

  takeWrite(token: string): Write | undefined {
    if (!this.next || this.current) return undefined;
    [this.current, this.next, this.sealed] = [this.next, undefined, true];
    return { token, records: [{ space: SPACES.audit, key: this.key, value: JSON.stringify(this.entries) }] };
  }

  settle(outcome: boolean | Error): void {
    if (outcome instanceof Error) this.current?.reject(outcome);
    else this.current?.resolve();
    this.current = undefined;
    if (this.next?.urgent) this.core.committer.enqueue(this);
  }

  stalled(error: Error): void {
    this.current?.reject(error);
    this.next?.reject(error);
  }
}

/** An entry on its way to disk. It is made before its operation runs, so a crash cannot leave a command without one. */
export class Note {
  private readonly sheet: Sheet;
  private readonly entry: Stored;
  private printing: Printing;

  constructor(sheet: Sheet, entry: Stored) {
    sheet.entries.push(entry);
    this.sheet = sheet;
    this.entry = entry;
    this.printing = sheet.changed();
  }

  /** Resolves once the entry is on disk. */
  saved(): Promise<void> {
    return this.sheet.hurry(this.printing);
  }

  /** Adds what was learnt later, such as a new run's id. That is waited for only if the entry had no target. */
  retarget(target: string): void {
    if (target === this.entry.target) return;
    const printing = this.sheet.changed();
    if (this.entry.target === null) this.printing = printing;
    this.entry.target = target;
    void this.sheet.hurry(printing);
  }

  refuse(code: string): Promise<void> {
    this.entry.outcome = code;
    this.printing = this.sheet.changed();
    return this.saved();
  }
}

export class Audit {
  private readonly core: Core;
  private readonly sheets = new Map<string, Sheet>();
  /** The least recently repeated first. */
  private readonly polls = new Map<string, { at: number; lastAt: number; saved: Promise<void> }>();
  private readonly writerId: string;
  private count = 0;

  constructor(core: Core) {
    this.core = core;
    this.writerId = core.ids.hex(8);
  }

  note(project: string, action: string, who: Sender, target: string | null): Note {
    const at = this.core.clock.now();
    let sheet = this.sheets.get(project);
    if (!sheet || sheet.sealed || sheet.entries.length >= MAX_SHEET_ENTRIES) {
      const key = `${digest(project)}/${descending(at)}${descending(this.count++)}${this.writerId}`;
      sheet = new Sheet(this.core, key);
      this.sheets.set(project, sheet);
    }
    return new Note(sheet, { at, action, who, target, outcome: "allowed" });
  }

  /**
   * Notes a read that its caller keeps repeating. One entry, on disk when this resolves, stands for the repeats.
   * It says so, since any caller may ask for this, and a later repeat may show data that the first read did not.
   */
  polled(project: string, read: PolledRead): Promise<void> {
    const { action, who, target, refusal } = read;
    const key = digest(JSON.stringify([project, read]));
    const now = this.core.clock.now();
    let poll = this.polls.get(key);
    if (!poll || now - poll.lastAt >= POLL_PAUSE_MS || now - poll.at >= POLL_SPAN_MS) {
      const note = this.note(project, action, { ...who, mode: "polling" }, target);
      poll = { at: now, lastAt: now, saved: refusal ? note.refuse(refusal) : note.saved() };
      poll.saved.catch(() => this.polls.delete(key));
    }
    poll.lastAt = now;
    this.polls.delete(key);
    this.polls.set(key, poll);
    if (this.polls.size > MAX_POLLS) this.polls.delete(this.polls.keys().next().value as string);
    return poll.saved;
  }
}

export async function readAudit(core: Core, project: string, filter: AuditFilter = {}): Promise<AuditPage> {
  const { action, target, keyId, cursor } = filter;
  const limit = checkInteger(filter.limit ?? 50, "limit", 1, MAX_PAGE_SIZE);
  // A cursor is a sheet's key, and how many of its entries are still to be read.
  const [, sheetKey = "", left] = /^([0-9a-f]{40})\.(\d{1,3})$/.exec(cursor ?? "") ?? [];
  if (cursor && !sheetKey) throw invalid(`cursor is ${quote(cursor)}. Give the cursor of an earlier page.`);
  const prefix = `${digest(project)}/`;
  const entries: AuditEntry[] = [];
  let searched = 0;
  const query = { space: SPACES.audit, prefix, after: prefix + sheetKey.slice(0, -1) };
  for await (const record of core.reader.all(query, 50)) {
    const key = record.key.slice(prefix.length);
    if (key < sheetKey) continue;
    const stored = (JSON.parse(record.value) as Stored[]).slice(
      0,
      key === sheetKey ? Number(left) : undefined,
    );
    for (let entry = stored.pop(); entry; entry = stored.pop()) {
      if (entries.length === limit || searched++ === MAX_SEARCHED)
        return { entries, cursor: `${key}.${stored.length + 1}` };
      const passes =
        (action === undefined || entry.action === action) &&
        (target === undefined || entry.target === target) &&
        (keyId === undefined || entry.who.keyId === keyId);
      if (passes) entries.push({ ...entry, at: new Date(entry.at) });
    }
  }
  return { entries, cursor: null };
}
