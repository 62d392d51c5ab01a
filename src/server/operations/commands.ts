// Commands to runs: events, cancelling, holding and repair.
import { z } from "zod";
import { operation } from "../operation.ts";
import { idOf } from "./reading.ts";
import * as s from "./schemas.ts";

const event = {
  event: s.name,
  payload: s.payload,
  event_id: s.name.optional().describe("A repeat of this id within 30 days is a duplicate."),
};

const cancelling = {
  reason: z.string().optional(),
  rollback: z.boolean().optional().describe("Run the steps' rollback handlers first."),
};

const retrying = {
  from: z.string().optional().describe("A step's name or id. Default: where the run went wrong."),
  timeout: s.when,
};

const BulkResult = s.component(
  "BulkResult",
  z.object({
    count: s.count,
    refused: z.array(z.object({ run_id: z.string(), code: z.string(), message: z.string() })),
  }),
);

const holding = (command: "pause" | "resume", summary: string) =>
  operation({
    name: `${command}_run`,
    summary,
    method: "POST",
    path: `/runs/{run}/${command}`,
    scope: "execute",
    input: z.strictObject({ run: s.run }),
    output: s.Run,
    handle: async ({ run }, call) => call.api.runs[command](await idOf(call, run)),
  });

export const commands = [
  operation({
    name: "signal_run",
    summary: "Send an event to a run",
    method: "POST",
    path: "/runs/{run}/signal",
    scope: "execute",
    input: z.strictObject({ run: s.run, ...event }),
    output: z.object({ outcome: z.enum(["delivered", "buffered", "duplicate"]) }),
    handle: async ({ run, event_id: eventId, ...signal }, call) =>
      call.api.runs.signal(await idOf(call, run), { ...signal, eventId }),
  }),

  operation({
    name: "publish_event",
    summary: "Send an event to the run that waits for its key",
    method: "POST",
    path: "/events",
    scope: "execute",
    input: z.strictObject({
      ...event,
      key: s.name,
      subject: s.name.optional().describe("The person whom it is about."),
    }),
    target: "event",
    output: z.object({ outcome: z.enum(["delivered", "parked", "duplicate"]) }),
    handle: ({ event_id: eventId, ...published }, { api }) => api.events.publish({ ...published, eventId }),
  }),

  operation({
    name: "cancel_run",
    summary: "Cancel a run and its children",
    method: "POST",
    path: "/runs/{run}/cancel",
    scope: "execute",
    input: z.strictObject({ run: s.run, ...cancelling }),
    output: s.Run,
    handle: async ({ run, ...options }, call) => call.api.runs.cancel(await idOf(call, run), options),
  }),

  holding("pause", "Keep a run from starting more steps"),
  holding("resume", "Let a paused run go on"),

  operation({
    name: "retry_run",
    summary: "Run an ended run again from a step",
    method: "POST",
    path: "/runs/{run}/retry",
    scope: "execute",
    input: z.strictObject({ run: s.run, ...retrying }),
    output: s.Run,
    handle: async ({ run, from, timeout }, call) =>
      call.api.runs.retry(await idOf(call, run), { from, timeout: s.dateOr(timeout) }),
  }),

  operation({
    name: "fork_run",
    summary: "Start a new run from a step of another",
    method: "POST",
    path: "/runs/{run}/fork",
    scope: "execute",
    input: z.strictObject({ run: s.run, ...retrying, version: s.version.optional() }),
    output: s.Run,
    handle: async ({ run, timeout, ...options }, call) =>
      call.api.runs.fork(await idOf(call, run), { ...options, timeout: s.dateOr(timeout) }),
  }),

  operation({
    name: "cancel_runs",
    summary: "Cancel every running run that fits a filter",
    method: "POST",
    path: "/bulk/cancel",
    scope: "execute",
    input: z.strictObject({
      filter: z.strictObject(s.runFilter).describe("Required, so that an empty body cancels nothing."),
      ...cancelling,
    }),
    output: BulkResult,
    handle: ({ filter, ...options }, { api }) => api.runs.cancelMany(s.filterOf(filter), options),
  }),

  operation({
    name: "retry_runs",
    summary: "Retry every run that fits a filter: by default, the failed ones",
    method: "POST",
    path: "/bulk/retry",
    scope: "execute",
    input: z.strictObject({ filter: z.strictObject(s.runFilter), ...retrying }),
    output: BulkResult,
    handle: ({ filter, from, timeout }, { api }) =>
      api.runs.retryMany(s.filterOf(filter), { from, timeout: s.dateOr(timeout) }),
  }),
];
