// Makes spans anew from the journals, when the node that had them in memory could not deliver them.
import type { Core } from "../engine/core.ts";
import { apply } from "../kernel/fold.ts";
import { batchOf, type RecordedSpan, type SpanBatch, type Stretch, spanEndedBy } from "../kernel/spans.ts";
import { RunState } from "../kernel/state.ts";

const RUNS_AT_ONCE = 200;
/** A shorter journal is quick to fold again. */
const MIN_KEPT_EVENTS = 200;
const MAX_KEPT_RUNS = 200;

export class OwedSpans {
  private readonly core: Core;
  /** Where long runs were left, so that a backlog of their stretches costs one reading of each. */
  private readonly kept = new Map<string, RunState>();

  constructor(core: Core) {
    this.core = core;
  }

  /** A run that has been removed owes none. */
  async *of(stretches: Stretch[]): AsyncGenerator<SpanBatch[]> {
    const byRun = new Map<string, Stretch[]>();
    for (const stretch of stretches.toSorted((a, b) => b[1] - a[1]))
      byRun.get(stretch[0])?.push(stretch) ?? byRun.set(stretch[0], [stretch]);
    const runs = [...byRun];
    while (runs.length > 0) {
      const batches = runs.splice(0, RUNS_AT_ONCE).map(([runId, left]) => this.ofRun(runId, left));
      yield (await Promise.all(batches)).flat();
    }
  }

  /** `left` has the earliest last. */
  private async ofRun(runId: string, left: Stretch[]): Promise<SpanBatch[]> {
    const kept = this.kept.get(runId);
    const state = kept && kept.seq <= (left.at(-1) as Stretch)[1] ? kept : new RunState(runId);
    this.kept.delete(runId);
    const spans: RecordedSpan[] = [];
    while (left.length > 0) {
      const page = await this.core.reader.page(runId, state.seq);
      if (page.length === 0) break;
      for (const event of page) {
        const next = left.at(-1);
        if (!next) break;
        const span = event.seq >= next[1] && spanEndedBy(state, event);
        if (span) spans.push(span);
        apply(state, event);
        while ((left.at(-1)?.[2] ?? Infinity) <= state.seq) left.pop();
      }
    }
    if (state.seq >= MIN_KEPT_EVENTS && !state.end) this.kept.set(runId, state);
    if (this.kept.size > MAX_KEPT_RUNS) this.kept.delete(this.kept.keys().next().value as string);
    return spans.length > 0 ? [batchOf(state, spans)] : [];
  }
}
