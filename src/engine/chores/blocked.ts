import { blockedSpace, runOfKey, sortable } from "../../kernel/records.ts";
import type { Core } from "../core.ts";
import { dispatch } from "../dispatch.ts";
import { dryRun } from "../driving/dry-run.ts";

const EVERY_MS = 2000;
const PAGE = 200;
/** Records sort by when their runs were blocked, and may be committed this long after. */
const LATE_MS = 60_000;

/** Resumes runs that other code blocked and that this node's code matches. A node tries each once. */
export class Unblocker {
  private readonly core: Core;
  /** Everything blocked before this time has been tried. */
  private triedBefore = "";
  private readonly triedSince = new Set<string>();
  private nextAt = 0;

  constructor(core: Core) {
    this.core = core;
  }

  async retry(): Promise<void> {
    const { clock, catalog, roots } = this.core;
    const began = clock.now();
    if (began < this.nextAt || roots) return;
    this.nextAt = Infinity;
    try {
      await Promise.all([...catalog.programs.keys()].map((program) => this.retryAll(blockedSpace(program))));
      this.triedBefore = sortable(began - LATE_MS);
      for (const key of this.triedSince) if (key < this.triedBefore) this.triedSince.delete(key);
    } finally {
      this.nextAt = clock.now() + EVERY_MS;
    }
  }

  private async retryAll(space: string): Promise<void> {
    const { core } = this;
    for (let after: string | undefined = this.triedBefore; after !== undefined && !core.closing; ) {
      const page = await core.store.scan({ space, after, limit: PAGE });
      await Promise.all(page.map(({ key }) => this.triedSince.has(key) || this.retryOne(key)));
      after = page[PAGE - 1]?.key;
    }
  }

  private async retryOne(key: string): Promise<void> {
    const { core } = this;
    const { state } = await core.reader.load(runOfKey(key));
    if (state.blocked && !(await dryRun(core, state)) && !core.closing)
      await dispatch(core, state.id, "unblock", undefined);
    this.triedSince.add(key);
  }
}
