// Reading runs and their journals.
import { z } from "zod";
import { causeOf, RELATIONS } from "../../engine/api/cause.ts";
import { loadRun, runIdOf } from "../../engine/api/lookup.ts";
import { type Call, operation, type Streamed } from "../operation.ts";
import * as s from "./schemas.ts";

const step = { op: z.string().describe("The operation's path in its workflow."), name: z.string() };

const Attempt = s.component(
  "Attempt",
  z.object({
    ...step,
    attempt: s.count,
    generation: s.count,
    status: z.enum(["running", "succeeded", "failed", "lost", "cancelled"]),
    owner: z.string().nullable().describe("The node or worker that ran it."),
    started_at: s.time,
    ended_at: s.time.nullable(),
    output: s.payload,
    error: s.ErrorData.nullable(),
    usage: z.array(s.Usage),
  }),
);

const Timer = s.component(
  "Timer",
  z.object({
    op: step.op.nullable(),
    name: z.string(),
    kind: z.enum(["sleep", "retry", "timeout", "deadline", "delay"]),
    at: s.time,
  }),
);

const Wait = s.component(
  "Wait",
  z.object({
    ...step,
    event: z.string(),
    key: z.string().nullable(),
    opened_at: s.time,
    expires_at: s.time.nullable(),
  }),
);

const RunEvent = s.component(
  "RunEvent",
  z
    .looseObject({
      seq: s.count,
      kind: z.string(),
      at: s.time,
      op: step.op.optional(),
      name: step.name.optional(),
      attempt: s.count.optional(),
    })
    .describe("One line of a journal. Its other fields depend on its kind."),
);

const StreamEntry = s.component(
  "StreamEntry",
  z.object({
    cursor: z.string(),
    ...step,
    attempt: s.count,
    reset: z.boolean().describe("All that the step has streamed so far is void."),
    chunk: s.payload,
  }),
);

const CauseLink = s.component(
  "CauseLink",
  z.object({
    relation: z.enum(RELATIONS).describe("The link before this one began after it ended, or ran within it."),
    run_id: z.string(),
    op: step.op.nullable(),
    name: z.string(),
    type: z.enum(["step", "sleep", "wait", "child", "group", "run"]),
    status: z.string(),
    seq: s.count,
    at: s.time,
    attempts: s.count.nullable(),
    error: s.ErrorData.nullable(),
    event: z.string().nullable(),
    from: s.Sender.nullable(),
  }),
);

/** The run's id, so that the audit log has it even when the caller gave its key. */
export async function idOf(call: Call, idOrKey: string): Promise<string> {
  call.target = await runIdOf(call.core, call.project, idOrKey);
  return call.target;
}

/** As `idOf`, refusing a run that is not there while there is still a status to refuse with. */
async function existing(call: Call, idOrKey: string): Promise<string> {
  call.target = (await loadRun(call.core, call.project, idOrKey)).id;
  return call.target;
}

async function* streamed<Entry>(entries: AsyncIterable<Entry>, id: keyof Entry): AsyncIterable<Streamed> {
  for await (const data of entries) yield { id: data[id] as Streamed["id"], data };
}

export const reading = [
  operation({
    name: "list_runs",
    summary: "List runs, most recently updated first",
    method: "GET",
    path: "/runs",
    scope: "read",
    input: z.strictObject({
      ...s.runFilter,
      trace_id: z.string().optional().describe("Only the root runs of this trace."),
      cursor: s.cursor,
      limit: s.limit,
      brief: z
        .boolean()
        .optional()
        .describe("An input, output or progress of over 4,096 characters reads [large]."),
    }),
    target: "workflow",
    output: z.object({ runs: z.array(s.Run), cursor: s.nextCursor }),
    handle: ({ cursor, limit, brief, trace_id: traceId, ...filter }, { api }) =>
      api.runs.list({ ...s.filterOf(filter), traceId, cursor, limit, brief }),
  }),

  operation({
    name: "get_run",
    summary: "Read a run with its latest attempts, timers and waits",
    method: "GET",
    path: "/runs/{run}",
    scope: "read",
    input: z.strictObject({
      run: s.run,
      attempts: z.boolean().optional().describe("False leaves them out."),
      limit: s.limit.describe("How many of the latest attempts to give."),
    }),
    output: z.object({
      run: s.Run,
      attempts: z.array(Attempt),
      more_attempts: z.boolean().describe("Earlier attempts were left out. The journal has them."),
      timers: z.array(Timer),
      waits: z.array(Wait),
      event_count: s.count.describe("The length of its journal."),
    }),
    handle: async ({ run, ...options }, call) => call.api.runs.get(await idOf(call, run), options),
  }),

  operation({
    name: "list_run_events",
    summary: "Read a page of a run's journal, or follow it to its end",
    method: "GET",
    path: "/runs/{run}/events",
    scope: "read",
    input: z.strictObject({
      run: s.run,
      after: z.int().min(-1).optional().describe("The last seq seen. A Last-Event-ID header overrides it."),
      limit: s.limit,
    }),
    output: z.object({ events: z.array(RunEvent), more: z.boolean() }),
    handle: async ({ run, after, limit }, call) =>
      call.api.runs.journal(await idOf(call, run), { after, limit }),
    stream: {
      entry: RunEvent,
      open: async ({ run, after }, call, signal) =>
        streamed(call.api.runs.watch(await existing(call, run), { after, signal }), "seq"),
    },
  }),

  operation({
    name: "stream_run",
    summary: "Follow what a run's steps stream, to its end",
    method: "GET",
    path: "/runs/{run}/stream",
    scope: "read",
    input: z.strictObject({
      run: s.run,
      after: z
        .string()
        .regex(/^[\d/]{0,40}$/)
        .optional()
        .describe("The last cursor seen. A Last-Event-ID header overrides it."),
    }),
    stream: {
      entry: StreamEntry,
      open: async ({ run, after }, call, signal) =>
        streamed(call.api.runs.stream(await existing(call, run), { after, signal }), "cursor"),
    },
  }),

  operation({
    name: "get_run_why",
    summary: "Say why a run is not moving, and what would move it",
    method: "GET",
    path: "/runs/{run}/why",
    scope: "read",
    input: z.strictObject({ run: s.run }),
    output: z.object({ why: z.string() }),
    handle: async ({ run }, call) => ({ why: await call.api.runs.why(await idOf(call, run)) }),
  }),

  operation({
    name: "get_step_cause",
    summary: "Walk back from a step through what led to it",
    method: "GET",
    path: "/runs/{run}/cause",
    scope: "read",
    input: z.strictObject({
      run: s.run,
      step: z
        .string()
        .optional()
        .describe("A step's name or id. Default: the last to fail, or else to begin."),
      limit: s.limit,
    }),
    output: z.object({ chain: z.array(CauseLink), more: z.boolean() }),
    handle: async ({ run, ...options }, call) =>
      causeOf(call.core, call.project, await idOf(call, run), options),
  }),
];
