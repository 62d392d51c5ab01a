// The worker protocol.
import { z } from "zod";
import { FAILURE_CLASSES, MAX_CLAIM } from "../../engine/tasks/types.ts";
import { MAX_DURATION_MS, MAX_NOTE_BYTES } from "../../values/limits.ts";
import type { Usage } from "../../values/run.ts";
import { type Call, operation } from "../operation.ts";
import { problemOf } from "../problems.ts";
import * as s from "./schemas.ts";

const MAX_TYPES = 100;
const MAX_REPORTS = 1000;
const MAX_USAGES = 1000;

const Lease = s.component(
  "Lease",
  z.object({
    lease_id: z.string(),
    run_id: z.string(),
    workflow: z.string(),
    version: s.version,
    step_key: z.string().describe("The step's id in its run."),
    name: z.string(),
    type: z.string(),
    attempt: s.count,
    effect: z.enum(["at_least_once", "at_most_once"]),
    input: s.payload,
    state: z.looseObject({}).describe("What the run's earlier tasks merged."),
    idempotency_key: z.string().describe("The same for every attempt of the step."),
    expires_at: s.time,
    trace_id: z.string(),
    span_id: z.string(),
  }),
);

const wanting = {
  types: z.array(s.name).min(1).max(MAX_TYPES).optional().describe("Default: every type."),
  max: z.int().min(1).max(MAX_CLAIM).optional().describe("Default 1."),
  wait_ms: s.waitMs.describe("How long to wait when no task is on offer. Default 0."),
};

const usage = z
  .union([s.Usage, z.array(s.Usage).max(MAX_USAGES)], {
    error: `give model, input_tokens and output_tokens, as one object or a list of up to ${MAX_USAGES}`,
  })
  .optional();

const Completion = s.component(
  "Completion",
  z.strictObject({
    output: s.payload,
    state: z.record(z.string(), z.unknown()).nullish().describe("Merged, key by key, into the run's state."),
    usage,
  }),
);

const Failure = s.component(
  "Failure",
  z.strictObject({
    error: z.strictObject({
      class: z.enum(FAILURE_CLASSES),
      message: z.string().max(MAX_NOTE_BYTES),
      name: s.name.nullish().describe("The error's name, as the workflow sees it."),
      retry_after_ms: z.number().min(0).max(MAX_DURATION_MS).nullish(),
    }),
    usage,
  }),
);

const Report = s.component(
  "Report",
  z.strictObject({
    lease_id: z.string(),
    complete: Completion.optional(),
    fail: Failure.optional().describe("With neither this nor complete, the report is a heartbeat."),
  }),
);

const claimed = { leases: z.array(Lease), heartbeat_ms: s.count };
const lease = z.string().describe("A lease_id.");

function usageOf(given: z.output<typeof usage>): Usage[] | undefined {
  return (given && [given].flat())?.map((one) => ({
    model: one.model,
    provider: one.provider,
    inputTokens: one.input_tokens,
    outputTokens: one.output_tokens,
    cacheReadTokens: one.cache_read_tokens,
    cacheWriteTokens: one.cache_write_tokens,
    costUsd: one.cost_usd,
  }));
}

async function claim(
  call: Call,
  workerId: string,
  want: z.output<z.ZodObject<typeof wanting>>,
  report?: () => Promise<unknown>,
) {
  const { tasks } = call.service;
  const { types, max = 1, wait_ms: waitMs = 0 } = want;
  const hold = call.hold();
  try {
    const leases = await tasks.claim(call.project, { workerId, types, max, waitMs, signal: hold }, report);
    return { leases, heartbeatMs: tasks.heartbeatMs };
  } finally {
    hold.release();
  }
}

function complete({ service, project }: Call, leaseId: string, given: z.output<typeof Completion>) {
  const completion = { output: given.output, state: given.state ?? undefined, usage: usageOf(given.usage) };
  return service.tasks.complete(project, leaseId, completion);
}

function fail({ service, project }: Call, leaseId: string, { error, usage }: z.output<typeof Failure>) {
  return service.tasks.fail(project, leaseId, {
    class: error.class,
    message: error.message,
    name: error.name ?? undefined,
    retryAfterMs: error.retry_after_ms == null ? undefined : Math.ceil(error.retry_after_ms),
    usage: usageOf(usage),
  });
}

async function heartbeat({ service, project }: Call, leaseId: string) {
  return { expiresAt: await service.tasks.heartbeat(project, leaseId) };
}

async function applyReport(call: Call, report: z.output<typeof Report>) {
  try {
    if (report.fail) return await fail(call, report.lease_id, report.fail);
    if (report.complete) return await complete(call, report.lease_id, report.complete);
    return await heartbeat(call, report.lease_id);
  } catch (error) {
    const { status, body } = problemOf(error);
    if (status >= 500) throw error;
    return { reason: body.error, message: body.message };
  }
}

export const workers = [
  operation({
    name: "claim_steps",
    summary: "Lease tasks, waiting for some if asked",
    method: "POST",
    path: "/steps/claim",
    scope: "worker",
    input: z.strictObject({ worker_id: s.name, ...wanting }),
    output: z.object(claimed),
    handle: ({ worker_id, ...want }, call) => claim(call, worker_id, want),
  }),

  operation({
    name: "report_steps",
    summary: "Report on many leases, then claim more",
    method: "POST",
    path: "/steps/batch",
    scope: "worker",
    input: z.strictObject({
      worker_id: s.name,
      reports: z.array(Report).max(MAX_REPORTS),
      claim: z.strictObject(wanting).optional(),
    }),
    output: z.object({
      results: z
        .array(
          z.object({
            run_status: s.status.optional(),
            attempts_left: s.count.optional(),
            expires_at: s.time.optional(),
            reason: z.string().optional().describe("The code of a refusal."),
            message: z.string().optional(),
          }),
        )
        .describe("One for each report, in order."),
      ...claimed,
    }),
    async handle({ worker_id, reports, claim: want }, call) {
      let results: Promise<unknown[]> | undefined;
      const report = () => {
        results ??= Promise.all(reports.map((each) => applyReport(call, each)));
        return results;
      };
      // The reports are made even if the claim is refused.
      const claimed = want
        ? await claim(call, worker_id, want, reports.length > 0 ? report : undefined).finally(report)
        : { leases: [], heartbeatMs: call.service.tasks.heartbeatMs };
      return { results: await report(), ...claimed };
    },
  }),

  operation({
    name: "start_step",
    summary: "Say that a task's body is about to run: required for an at-most-once task",
    method: "POST",
    path: "/steps/{lease}/started",
    scope: "worker",
    input: z.strictObject({ lease }),
    output: z.object({ run_status: s.status }),
    async handle({ lease }, { service, project }) {
      await service.tasks.begin(project, lease);
      return { runStatus: "running" };
    },
  }),

  operation({
    name: "heartbeat_step",
    summary: "Extend a lease, and learn whether it still holds",
    method: "POST",
    path: "/steps/{lease}/heartbeat",
    scope: "worker",
    input: z.strictObject({ lease }),
    output: z.object({ expires_at: s.time }),
    handle: ({ lease }, call) => heartbeat(call, lease),
  }),

  operation({
    name: "complete_step",
    summary: "Report a task's result",
    method: "POST",
    path: "/steps/{lease}/complete",
    scope: "worker",
    input: Completion.extend({ lease }),
    output: z.object({ run_status: s.status }),
    handle: async (input, call) => ({ runStatus: (await complete(call, input.lease, input)).runStatus }),
  }),

  operation({
    name: "fail_step",
    summary: "Report that an attempt failed, or hand its task back",
    method: "POST",
    path: "/steps/{lease}/fail",
    scope: "worker",
    input: Failure.extend({ lease }),
    output: z.object({ run_status: s.status, attempts_left: s.count }),
    handle: (input, call) => fail(call, input.lease, input),
  }),
];
