// The runs of one app or preview, under the protocol's own verbs. No call here reaches another scope's run.
import type { WorkflowGraph } from "../diagram/graph.ts";
import { cancelRun, retryRun } from "../engine/api/control.ts";
import { loadRun } from "../engine/api/lookup.ts";
import { listRows } from "../engine/api/read.ts";
import { commitStart, planStartOf } from "../engine/api/start.ts";
import type { RunFilter } from "../engine/api/types.ts";
import type { Core } from "../engine/core.ts";
import { atMost } from "../engine/runtime.ts";
import { runNotFound } from "../kernel/decide.ts";
import type { RunState } from "../kernel/state.ts";
import type { RunRow } from "../store/store.ts";
import { checkChoice, checkFlag, checkInteger, checkKeys, checkName, invalid } from "../values/check.ts";
import { encode } from "../values/codec.ts";
import { type Duration, toMs } from "../values/duration.ts";
import { hasCode, quote, StepwellError } from "../values/errors.ts";
import { MAX_PAGE_SIZE } from "../values/limits.ts";
import type { Sender } from "../values/run.ts";
import { drawFlow, StepsTaken } from "./graph.ts";
import { UNKNOWN_AFTER_MS } from "./limits.ts";
import { signal } from "./send.ts";
import { FLOW_PROTOCOL, type FlowTerms, factsOf, scoped } from "./terms.ts";
import type { FlowScope, FlowSpec } from "./types.ts";
import {
  eventsIn,
  FLOW_STATUSES,
  type FlowReading,
  type FlowStatus,
  flowRunOf,
  logsIn,
  readingOf,
  triesIn,
  UNKNOWN,
} from "./views.ts";
import type { Flow } from "./workflow.ts";

/** How many of a flow's latest runs its diagram is drawn from. */
const RUNS_DRAWN = 50;
const PAGE = 200;

const HTTP_STATUSES: Record<string, number> = {
  person_only: 403,
  ...{ run_not_found: 404, run_terminal: 404, unknown_workflow: 404 },
  ...{ key_in_use: 409, not_waiting: 409, already_sent: 409, run_not_failed: 409, run_not_ended: 409 },
  too_many_pending: 409,
  value_too_large: 413,
  ...{ rate_limited: 429, too_many_runs: 429 },
  ...{ store_unavailable: 503, engine_closed: 503 },
};

/** The status that the protocol answers a refusal with. */
export const httpStatusOf = ({ code }: StepwellError) => HTTP_STATUSES[code] ?? 400;

export interface FlowStartOptions {
  input?: unknown;
  key?: unknown;
  /** For a preview's run only. */
  fast?: boolean;
  by?: Sender;
  /** The W3C header of the request that starts the run, whose trace the run continues. */
  traceparent?: string;
  /** In place of `key`, for a schedule's tick: the run's key is `schedule:` and this. */
  tick?: string;
}

function checkKey(key: unknown): string {
  if (typeof key === "string" && /^(?!run_|schedule:)[\w.:-]{1,100}$/.test(key)) return key;
  throw invalid(
    `key is ${quote(key)}. Give 1 to 100 letters, digits, dots, colons, dashes or underscores that do not begin with "run_" or "schedule:".`,
  );
}

function filterFor(status: FlowStatus | "unfinished" | undefined): RunFilter {
  if (status === "done") return { status: "succeeded" };
  if (status === "cancelled") return { status };
  // A run that passed a deadline counts as failed too.
  return status === undefined || status === "failed" ? {} : { status: "running" };
}

export class FlowRuns {
  private readonly core: Core;
  private readonly project: string;
  private readonly scope?: string;

  /** Without a name, it reaches the project's plain HTTP flows. */
  constructor(core: Core, { project, name }: Pick<FlowScope, "project"> & Partial<FlowScope>) {
    this.core = core;
    this.project = project;
    this.scope = name;
  }

  /** `created` is false when the key names a run already. */
  async start(flow: Flow, options: FlowStartOptions = {}): Promise<{ run: string; created: boolean }> {
    checkKeys(options, "The start", ["input", "key", "fast", "by", "tick", "traceparent"]);
    const { input, fast, by: startedBy, tick, traceparent } = options;
    checkFlag(fast, "fast");
    if (fast && flow.facts.stage === "live")
      throw invalid("fast is for a preview's run only. Start it on a preview, or leave fast out.");
    const given = options.key ?? undefined;
    const key = tick === undefined ? (given === undefined ? undefined : checkKey(given)) : `schedule:${tick}`;
    const extras = { key: key && scoped(this.scope, key) };
    const facts: Pick<FlowTerms, "flow"> = {
      flow: { ...flow.facts, fast: fast ?? flow.facts.fast, startedBy },
    };
    const start = await planStartOf(this.core, this.project, flow, { input, traceparent }, extras);
    const { run, created } = await commitStart(this.core, Object.assign(start, facts));
    return { run: run.runId, created };
  }

  async idOf(idOrKey: string): Promise<string> {
    return (await this.load(idOrKey)).id;
  }

  /** A page that shows how a run is going is not held up by a store that is away. */
  async read(idOrKey: string): Promise<FlowReading | typeof UNKNOWN> {
    const reading = this.load(idOrKey).then(readingOf);
    return (await atMost(this.core.clock, UNKNOWN_AFTER_MS, reading)) ? reading : UNKNOWN;
  }

  /** With every try, and every event that reached the run, oldest first. */
  async show(idOrKey: string) {
    const state = await this.load(idOrKey);
    const journal = await this.journalOf(state);
    return { ...flowRunOf(state), tries: triesIn(journal), events: eventsIn(journal) };
  }

  async logs(idOrKey: string, { since = "1h" }: { since?: Duration } = {}) {
    const from = this.core.clock.now() - toMs(since, "since");
    return logsIn(await this.journalOf(await this.load(idOrKey)), from);
  }

  /** `from` is who the caller let in, never what a request claims. */
  async send(idOrKey: string, event: string, body: unknown, from: Sender): Promise<void> {
    const payload = encode(body, "The event's body");
    await signal(this.core, await this.load(idOrKey), {
      event,
      payload,
      from,
      sentAt: this.core.clock.now(),
    });
  }

  async cancel(idOrKey: string, reason?: string) {
    const { id } = await this.load(idOrKey);
    await cancelRun(this.core, this.project, id, { reason });
    return flowRunOf(await this.load(id));
  }

  /** Gives how many there were. */
  async cancelAll(flows: readonly string[], reason: string): Promise<number> {
    // Listed first, since a cancel moves its run in the list.
    const ids = new Set<string>();
    for (const flow of flows)
      for await (const { runId } of this.rows(flow, { status: "running" })) ids.add(runId);
    await Promise.all([...ids].map((id) => cancelRun(this.core, this.project, id, { reason })));
    return ids.size;
  }

  /** Runs a failed run again from the step that it failed at, or from the earlier step `from`. */
  async retry(idOrKey: string, { from }: { from?: number } = {}) {
    const { run, status } = flowRunOf(await this.load(idOrKey));
    if (status !== "failed")
      throw new StepwellError("run_not_failed", `Run ${run} is ${status}. Only a failed run can be retried.`);
    if (from !== undefined) checkInteger(from, "from", 0, Number.MAX_SAFE_INTEGER);
    await retryRun(this.core, this.project, run, { from: from?.toString() });
    return flowRunOf(await this.load(run));
  }

  /** The runs of some flows that changed last, newest first. */
  async list(flows: readonly string[], options: { status?: FlowStatus; limit?: number } = {}) {
    const { status } = options;
    const limit = checkInteger(options.limit ?? 50, "limit", 1, MAX_PAGE_SIZE);
    if (status !== undefined) checkChoice(status, "status", FLOW_STATUSES);
    const latest = async (flow: string) => {
      const runs = [];
      for await (const state of this.states(flow, status, status ? PAGE : limit)) {
        const run = flowRunOf(state);
        if ((status ?? run.status) === run.status && runs.push(run) === limit) break;
      }
      return runs;
    };
    const runs = (await Promise.all(flows.map(latest))).flat();
    return runs.sort((a, b) => (a.run < b.run ? 1 : -1)).slice(0, limit);
  }

  /** In no set order. */
  async *unfinished(flow: string) {
    for await (const state of this.states(flow, "unfinished", PAGE)) if (!state.end) yield flowRunOf(state);
  }

  async countUnfinished(flow: string): Promise<number> {
    let count = 0;
    for await (const _ of this.rows(flow, { status: "running" })) count++;
    return count;
  }

  /** The steps that the flow's latest runs took. */
  async graph(spec: FlowSpec): Promise<WorkflowGraph> {
    const taken = new StepsTaken();
    for (const { run } of (await this.list([spec.name], { limit: RUNS_DRAWN })).reverse())
      taken.add(await this.journalOf(await this.load(run)));
    return drawFlow(spec, taken);
  }

  private journalOf({ id, seq }: RunState) {
    return this.core.reader.events(id, 0, seq);
  }

  private async *pages(flow: string, filter: RunFilter, size: number): AsyncGenerator<RunRow[]> {
    const workflow = scoped(this.scope, flow);
    for (let after: RunRow | undefined; ; ) {
      const rows = await listRows(this.core, this.project, { ...filter, workflow }, after, size);
      yield rows;
      after = rows[size - 1];
      if (!after) return;
    }
  }

  private async *rows(flow: string, filter: RunFilter): AsyncGenerator<RunRow> {
    for await (const rows of this.pages(flow, filter, MAX_PAGE_SIZE)) yield* rows;
  }

  private async *states(flow: string, status: FlowStatus | "unfinished" | undefined, size: number) {
    for await (const rows of this.pages(flow, filterFor(status), size)) {
      const loaded = await Promise.all(rows.map(({ runId }) => this.core.reader.load(runId)));
      for (const { state } of loaded) if (state.seq > 0) yield state;
    }
  }

  private async load(idOrKey: string): Promise<RunState> {
    const isId = checkName(idOrKey, "The run's id or key").startsWith("run_");
    try {
      const state = await loadRun(this.core, this.project, isId ? idOrKey : scoped(this.scope, idOrKey));
      if (state.start.protocol === FLOW_PROTOCOL && factsOf(state.start).scope === this.scope) return state;
    } catch (error) {
      if (!hasCode(error, "run_not_found")) throw error;
    }
    throw runNotFound(idOrKey);
  }
}
