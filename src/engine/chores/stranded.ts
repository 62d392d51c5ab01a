// A run can pass a gate and then wait, at the next one or for a node. If the last node with its version
// goes meanwhile, it must give up its places, or it would hold up the versions that remain.
import { type Queued, readySpace, runOfKey, SPACES } from "../../kernel/records.ts";
import { holdsIdly } from "../../kernel/state.ts";
import { VERSION_SPACE, type WorkflowInfo } from "../catalog.ts";
import type { Core } from "../core.ts";
import { dispatch } from "../dispatch.ts";
import { liveNodes } from "../membership.ts";

const EVERY_MS = 5000;

export class Stranded {
  private readonly core: Core;
  /** Programs that no node holds, whose runs have been seen to. No gate admits another of them. */
  private swept = new Set<string>();
  private nextAt = 0;

  constructor(core: Core) {
    this.core = core;
  }

  async free(): Promise<void> {
    const { clock, roots, settings } = this.core;
    if (roots || settings.passing || clock.now() < this.nextAt) return;
    this.nextAt = Infinity;
    try {
      const unserved = await this.unserved();
      const fresh = new Set([...unserved].filter((program) => !this.swept.has(program)));
      if (fresh.size > 0) await this.sweep(fresh);
      this.swept = unserved;
    } finally {
      this.nextAt = clock.now() + EVERY_MS;
    }
  }

  /** The other versions of this node's limited workflows that no node holds. */
  private async unserved(): Promise<Set<string>> {
    const { catalog, reader } = this.core;
    const programs = new Set<string>();
    for (const { name, gateLimits = {} } of catalog.latest()) {
      if (Object.keys(gateLimits).length === 0) continue;
      for await (const { value } of reader.all({ space: VERSION_SPACE, prefix: `${name}@` })) {
        const { program } = JSON.parse(value) as WorkflowInfo;
        if (!catalog.programs.has(program)) programs.add(program);
      }
    }
    for (const node of programs.size > 0 ? (await liveNodes(this.core)).values() : [])
      for (const program of node.programs) programs.delete(program);
    return programs;
  }

  private async sweep(programs: Set<string>): Promise<void> {
    const { core } = this;
    const runIds: string[] = [];
    for (const program of programs)
      for await (const { key } of core.reader.all({ space: readySpace(program) })) runIds.push(runOfKey(key));
    for await (const { value } of core.reader.all({ space: SPACES.queue })) {
      const { runId, program } = JSON.parse(value) as Queued;
      if (programs.has(program)) runIds.push(runId);
    }
    for await (const { state } of core.reader.loadEach(runIds)) {
      if (core.closing) return;
      if (holdsIdly(state)) await dispatch(core, state.id, "giveWay", undefined);
    }
  }
}
