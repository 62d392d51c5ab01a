// Starting runs, and waiting for their results.
import { z } from "zod";
import { whenEnded } from "../../engine/api/follow.ts";
import { loadRun } from "../../engine/api/lookup.ts";
import { type AnyStart, commitStart, planStart, startMany } from "../../engine/api/start.ts";
import { toRun } from "../../engine/api/views.ts";
import type { RunState } from "../../kernel/state.ts";
import { invalid } from "../../values/check.ts";
import { decode } from "../../values/codec.ts";
import { MAX_PRIORITY } from "../../values/limits.ts";
import { MAX_LIST_ITEMS } from "../arguments.ts";
import { type Hold, OVER } from "../holds.ts";
import { type Call, operation } from "../operation.ts";
import * as s from "./schemas.ts";

const Start = s.component(
  "Start",
  z.strictObject({
    workflow: s.name.optional().describe("Required, unless definition_id is given."),
    definition_id: s.runFilter.definition_id,
    version: s.version.optional().describe("Default: the highest."),
    input: s.payload,
    idempotency_key: s.name.optional().describe("A repeat with the same key gives the same run."),
    timeout: s.when,
    delay: s.when,
    priority: z.int().min(-MAX_PRIORITY).max(MAX_PRIORITY).optional(),
    subject: s.name.optional().describe("The person whose data the run holds."),
    traceparent: s.name.optional().describe("The trace to continue. Default: the traceparent header."),
    correlation: z
      .strictObject({ user_id: s.name.optional().describe("Another name for subject.") })
      .optional(),
  }),
);

function either(a: string | undefined, b: string | undefined, names: string): string | undefined {
  if (a !== undefined && b !== undefined && a !== b) throw invalid(`${names} differ. Give one of them.`);
  return a ?? b;
}

function startOf(given: z.output<typeof Start>, call: Call): AnyStart {
  const workflow = either(given.workflow, given.definition_id, "workflow and definition_id");
  if (workflow === undefined) throw invalid("workflow is missing. Give the name of the workflow to start.");
  return {
    workflow,
    version: given.version,
    input: given.input,
    idempotencyKey: given.idempotency_key,
    timeout: s.dateOr(given.timeout),
    delay: s.dateOr(given.delay || undefined),
    priority: given.priority,
    traceparent: given.traceparent ?? call.traceparent,
    subject: either(given.subject, given.correlation?.user_id, "subject and correlation.user_id"),
  };
}

/** What `read` makes of the run once it has ended or, if the hold is over first, as it stands. */
async function awaited<Result>(call: Call, id: string, hold: Hold, read: (state: RunState) => Result) {
  try {
    return await whenEnded(call.core, call.project, id, hold, read);
  } catch (error) {
    if (error !== OVER) throw error;
    return read(await loadRun(call.core, call.project, id));
  }
}

function resultOf(state: RunState) {
  const { id: runId, end } = state;
  if (end?.status === "succeeded") return { runId, status: end.status, output: decode(end.output) };
  return end ? { runId, status: end.status, run: toRun(state) } : { runId, status: "running" };
}

export const starting = [
  operation({
    name: "start_run",
    summary: "Start a run, and if asked wait for its end",
    method: "POST",
    path: "/runs",
    scope: "execute",
    input: Start.extend({
      wait_ms: s.waitMs.describe("Answer when the run ends, or after this long with the run as it stands."),
    }),
    target: "workflow",
    output: s.Run,
    statuses: { 201: "A new run. With 200, the key or a debounce gave an earlier one." },
    async handle(input, call) {
      const start = await planStart(call.core, call.project, startOf(input, call));
      start.startedBy = call.caller.who;
      // Taken first, so that a caller who is refused it has started nothing.
      const hold = input.wait_ms ? call.hold(input.wait_ms) : undefined;
      try {
        const { run, created } = await commitStart(call.core, start);
        call.status = created ? 201 : 200;
        call.target = run.runId;
        // The run exists, so the caller must learn its id even if the wait is cut short.
        return hold ? await awaited(call, run.runId, hold, toRun).catch(() => run) : run;
      } finally {
        hold?.release();
      }
    },
  }),

  operation({
    name: "start_runs",
    summary: "Start many runs, or none if any start is wrong",
    method: "POST",
    path: "/bulk/start",
    scope: "execute",
    input: z.strictObject({ starts: z.array(Start).max(MAX_LIST_ITEMS) }),
    output: z.object({ runs: z.array(s.Run) }),
    handle: async ({ starts }, call) => ({
      runs: await startMany(
        call.core,
        call.project,
        starts.map((start) => startOf(start, call)),
      ),
    }),
  }),

  operation({
    name: "get_run_result",
    summary: "Read how a run ended, and if asked wait for that",
    method: "GET",
    path: "/runs/{run}/result",
    scope: "read",
    input: z.strictObject({ run: s.run, wait_ms: s.waitMs }),
    output: z.object({
      run_id: z.string(),
      status: s.status,
      output: s.payload.describe("When it succeeded."),
      run: s.Run.optional().describe("When it ended in any other way."),
    }),
    async handle({ run, wait_ms = 0 }, call) {
      const hold = call.hold(wait_ms);
      try {
        const result = await awaited(call, run, hold, resultOf);
        call.target = result.runId;
        return result;
      } finally {
        hold.release();
      }
    },
  }),
];
