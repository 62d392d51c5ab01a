// Traces and cost.
import { z } from "zod";
import { spendTotals } from "../../engine/chores/spending.ts";
import { operation } from "../operation.ts";
import { idOf } from "./reading.ts";
import * as s from "./schemas.ts";

const Span = s.component(
  "Span",
  z.object({
    span_id: z.string(),
    parent_span_id: z.string().nullable(),
    run_id: z.string(),
    kind: z.enum(["run", "step", "sleep", "wait", "child", "group", "model", "user"]),
    name: z.string(),
    op: z.string().nullable(),
    attempt: s.count.nullable(),
    status: z.string().describe("A run's status, or lost."),
    started_at: s.time,
    ended_at: s.time.nullable(),
    error: z.string().nullable(),
    attributes: s.payload,
  }),
);

const Cost = s.component(
  "Cost",
  z.object({
    day: z.string(),
    workflow: z.string(),
    model: z.string(),
    input_tokens: s.count,
    output_tokens: s.count,
    cost_usd: z.number(),
  }),
);

export const insight = [
  operation({
    name: "get_run_trace",
    summary: "Read the spans of a run and its descendants",
    method: "GET",
    path: "/runs/{run}/trace",
    scope: "read",
    input: z.strictObject({ run: s.run }),
    output: z.object({ trace_id: z.string(), spans: z.array(Span), truncated: z.boolean() }),
    handle: async ({ run }, call) => call.api.runs.trace(await idOf(call, run)),
  }),

  operation({
    name: "list_costs",
    summary: "Read what was spent, by day, workflow and model",
    method: "GET",
    path: "/costs",
    scope: "read",
    input: z.strictObject({ since: z.iso.date().optional().describe("The first day, in UTC.") }),
    output: z.object({ costs: z.array(Cost) }),
    handle: async ({ since }, { core, project }) => ({ costs: await spendTotals(core, project, since) }),
  }),
];
