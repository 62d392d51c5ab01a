import type { Core } from "./core.ts";
import { Resident } from "./resident.ts";

/** The runs in this node's memory: those that are in use, and a bounded cache of parked ones. */
export class Residents {
  private readonly core: Core;
  private readonly inUse = new Map<string, Resident>();
  /** Least recently used first. */
  private readonly parked = new Map<string, Resident>();

  constructor(core: Core) {
    this.core = core;
  }

  peek(runId: string): Resident | undefined {
    return this.inUse.get(runId) ?? this.parked.get(runId);
  }

  /** Use it at once: it stays only while it has a reason to. `isNew` saves reading a run that cannot exist. */
  visit(runId: string, isNew = false): Resident {
    return this.peek(runId) ?? new Resident(this.core, runId, isNew);
  }

  active(): Resident[] {
    return [...this.inUse.values()];
  }

  /** Files a resident by what it is doing now. */
  review(resident: Resident): void {
    const { id, end, seq } = resident.state;
    const inUse = resident.busy || resident.mine || !!resident.watchers?.size;
    if (inUse === resident.inUse) return;
    resident.inUse = inUse;
    if (inUse) {
      this.parked.delete(id);
      this.inUse.set(id, resident);
      return;
    }
    this.inUse.delete(id);
    if (end || seq === 0) resident.dispose("The run has ended.");
    else this.parked.set(id, resident);
    if (this.parked.size > this.core.settings.maxCachedRuns) this.evict();
  }

  /** A tenth at a time: finding a Map's first entry is slow when many before it were deleted. */
  private evict(): void {
    for (const [id, resident] of this.parked) {
      if (this.parked.size <= this.core.settings.maxCachedRuns * 0.9) return;
      this.parked.delete(id);
      resident.dispose("The run was evicted from memory.");
    }
  }

  /** Finds the owned and watched runs that another process has moved. */
  async poll(): Promise<void> {
    const quiet = this.active().filter(
      (resident) => !resident.busy && resident.freshAt !== this.core.changes,
    );
    if (quiet.length === 0) return;
    const { changes } = this.core;
    const heads = await this.core.store.heads(quiet.map(({ state }) => state.id));
    for (const [index, resident] of quiet.entries()) {
      const head = heads[index] as number;
      if (!resident.inUse || resident.busy) continue;
      if (head >= resident.committedSeq || head < 0) resident.refresh();
      else resident.freshAt = changes;
    }
  }

  close(error: Error): void {
    for (const resident of [...this.inUse.values(), ...this.parked.values()]) {
      resident.dispose(error.message);
      for (const watcher of resident.watchers ?? []) watcher(error);
    }
    this.parked.clear();
  }
}
