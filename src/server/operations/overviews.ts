// Summaries whose cost does not grow with a run's length or a project's history.
import { z } from "zod";
import { type Approval, approvalsOf } from "../../engine/api/approvals.ts";
import { loadRun } from "../../engine/api/lookup.ts";
import { listRows } from "../../engine/api/read.ts";
import { toRun, waitsOf } from "../../engine/api/views.ts";
import { why } from "../../engine/api/why.ts";
import { FLOW_PROTOCOL, factsOf } from "../../flows/terms.ts";
import type { Start } from "../../kernel/events.ts";
import { MAX_PAGE_SIZE } from "../../values/limits.ts";
import { type RunDetail, type Sender, STATUSES, type Status } from "../../values/run.ts";
import { operation } from "../operation.ts";
import { Approval as ApprovalSchema } from "./approvals.ts";
import * as s from "./schemas.ts";

export interface RunOverview extends Pick<RunDetail, "run"> {
  why: string;
  eventCount: number;
  awaitedEvents: string[];
  approvals: Approval[];
  startedBy: Sender | null;
  forkOf: string | null;
  flow: { app: string | null; preview: string | null } | null;
}

export interface RunCounts {
  counts: Record<Status, number>;
  upTo: number;
}

/** Of awaited events, and of requests. */
const MAX_LISTED = 20;

function originOf(start: Start): Pick<RunOverview, "startedBy" | "forkOf" | "flow"> {
  const { scope, startedBy = start.startedBy } = factsOf(start);
  const [app = null, preview = null] = scope?.split("--").reverse() ?? [];
  return {
    startedBy: (!start.fork && startedBy) || null,
    forkOf: start.fork?.of ?? null,
    flow: start.protocol === FLOW_PROTOCOL ? { app, preview } : null,
  };
}

export const overviews = [
  operation({
    name: "get_run_overview",
    summary: "Read a run, why it is not moving, and how long its journal is",
    method: "GET",
    path: "/runs/{run}/overview",
    scope: "read",
    input: z.strictObject({ run: s.run }),
    output: z.object({
      run: s.Run,
      why: z.string(),
      event_count: s.count.describe("To read the journal's end, give `after` a little less than this."),
      awaited_events: z.array(z.string()).describe("The first few events that its waits would take."),
      approvals: z.array(ApprovalSchema).describe("Its first few open requests."),
      started_by: s.Sender.nullable().describe("Who asked a server for this one run, if anyone did."),
      fork_of: z.string().nullable(),
      flow: z
        .object({ app: z.string().nullable(), preview: z.string().nullable() })
        .nullable()
        .describe("Null unless it is a flow's run."),
    }),
    async handle({ run }, call): Promise<RunOverview> {
      const state = await loadRun(call.core, call.project, run);
      call.target = state.id;
      const signalled = waitsOf(state).filter(({ op }) => !state.ops.get(op)?.wait?.request);
      return {
        run: toRun(state),
        why: await why(call.core, state),
        eventCount: state.seq,
        awaitedEvents: [...new Set(signalled.map(({ event }) => event))].slice(0, MAX_LISTED),
        approvals: approvalsOf(state).slice(0, MAX_LISTED),
        ...originOf(state.start),
      };
    },
  }),

  operation({
    name: "count_runs",
    summary: "Count runs by status, each up to a bound",
    method: "GET",
    path: "/counts",
    scope: "read",
    input: z.strictObject({
      workflow: s.runFilter.workflow,
      up_to: s.limit.describe("Counting stops here. Default 1,000."),
    }),
    target: "workflow",
    output: z.object({
      counts: z.object(Object.fromEntries(STATUSES.map((status) => [status, s.count]))),
      up_to: s.count.describe("A count of this many means at least this many."),
    }),
    async handle({ workflow, up_to: upTo = MAX_PAGE_SIZE }, { core, project }): Promise<RunCounts> {
      const count = async (status: Status) => [
        status,
        (await listRows(core, project, { workflow, status }, undefined, upTo)).length,
      ];
      return { counts: Object.fromEntries(await Promise.all(STATUSES.map(count))), upTo };
    },
  }),
];
