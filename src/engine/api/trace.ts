// A run's trace as the store has it, with no collector.
import { apply } from "../../kernel/fold.ts";
import { runOfKey, SPACES, tracePrefix, userSpanPrefix } from "../../kernel/records.ts";
import { operationSpan, type RecordedSpan, runIdOfTrace, runSpan, spanEndedBy } from "../../kernel/spans.ts";
import { RunState } from "../../kernel/state.ts";
import { invalid } from "../../values/check.ts";
import { quote } from "../../values/errors.ts";
import type { Run, Span, Trace } from "../../values/run.ts";
import type { Core } from "../core.ts";
import { loadRun } from "./lookup.ts";
import { toRun } from "./views.ts";

export const MAX_TRACE_SPANS = 10_000;
const RUNS_AT_ONCE = 32;

function toSpan(runId: string, recorded: RecordedSpan): Span {
  const { spanId, parentSpanId, kind, name, startedAt, endedAt, ending, op, attempt, error, usage, user } =
    recorded;
  return {
    spanId,
    parentSpanId: parentSpanId ?? null,
    runId,
    kind,
    name,
    op: op ?? null,
    attempt: attempt ?? null,
    status: endedAt === undefined ? "running" : (ending ?? "succeeded"),
    startedAt: new Date(startedAt),
    endedAt: endedAt === undefined ? null : new Date(endedAt),
    error: error?.message ?? null,
    attributes: user?.attributes ?? { ...usage },
  };
}

/** The spans in a run's journal, until they pass `room`, and its children. */
async function collect(core: Core, runId: string, room: number) {
  const spans: Span[] = [];
  const state = new RunState(runId);
  const children: string[] = [];
  const add = (span: RecordedSpan | undefined) => span && spans.push(toSpan(runId, span));
  while (spans.length <= room) {
    const page = await core.reader.page(runId, state.seq);
    if (page.length === 0) break;
    for (const event of page) {
      add(spanEndedBy(state, event));
      apply(state, event);
      if (event.kind === "run.forked") children.length = 0;
      if (event.kind === "child.started") children.push(event.childId);
    }
  }
  if (state.seq > 0 && !state.end) {
    add(runSpan(state));
    for (const op of state.ops.values()) add(operationSpan(state, op));
  }
  return { spans, children };
}

export async function readTrace(core: Core, project: string, id: string): Promise<Trace> {
  const state = await loadRun(core, project, id);
  const spans: Span[] = [];
  const runIds = [state.id];
  for (let from = 0; from < runIds.length && spans.length <= MAX_TRACE_SPANS; ) {
    const some = runIds.slice(from, from + RUNS_AT_ONCE);
    from += some.length;
    const room = MAX_TRACE_SPANS - spans.length;
    const [journals, userSpans] = await Promise.all([
      Promise.all(some.map((runId) => collect(core, runId, room))),
      core.reader.scans(
        some.map((runId) => ({ space: SPACES.runData, prefix: userSpanPrefix(runId), limit: room + 1 })),
      ),
    ]);
    for (const [index, own] of journals.entries()) {
      if (spans.length > MAX_TRACE_SPANS) break;
      for (const span of own.spans) spans.push(span);
      for (const { value } of userSpans[index] ?? [])
        spans.push(toSpan(some[index] as string, JSON.parse(value)));
      // A retried child is started twice.
      for (const child of new Set(own.children)) runIds.push(child);
    }
  }
  spans.sort((a, b) => a.startedAt.getTime() - b.startedAt.getTime() || (a.spanId < b.spanId ? -1 : 1));
  return {
    traceId: state.start.traceId,
    spans: spans.slice(0, MAX_TRACE_SPANS),
    truncated: spans.length > MAX_TRACE_SPANS,
  };
}

/** The root runs of a trace. */
export async function runsOfTrace(
  core: Core,
  project: string,
  traceId: string,
  limit: number,
  view = toRun,
): Promise<Run[]> {
  if (!/^[0-9a-f]{32}$/.test(traceId))
    throw invalid(`traceId is ${quote(traceId)}. Give 32 lower-case hexadecimal digits.`);
  const continued = await core.reader.scan({
    space: SPACES.trace,
    prefix: tracePrefix(project, traceId),
    limit,
  });
  const runIds = [runIdOfTrace(traceId), ...continued.map(({ key }) => runOfKey(key))];
  const loaded = await Promise.all(runIds.map((runId) => core.reader.load(runId)));
  return loaded
    .flatMap(({ state }) =>
      state.start?.traceId === traceId && state.start.project === project ? view(state) : [],
    )
    .slice(0, limit);
}
