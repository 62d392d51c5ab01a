// Requests that wait for a person. The engine decides who may answer, from the caller's `who`.
import { z } from "zod";
import { operation } from "../operation.ts";
import * as s from "./schemas.ts";

const decision = z.enum(["approved", "rejected"]);

export const Approval = s.component(
  "Approval",
  z.object({
    approval_id: z.string(),
    kind: z.enum(["approval", "question", "permission"]),
    run_id: z.string(),
    workflow: z.string(),
    op: z.string(),
    name: z.string(),
    approvers: z.array(z.string()).optional(),
    not_by: z.array(z.string()).optional(),
    details: s.payload,
    schema: s.payload.describe("The JSON Schema of the value that goes with an approval."),
    opened_at: s.time,
    expires_at: s.time.nullable(),
  }),
);

export const approvals = [
  operation({
    name: "list_approvals",
    summary: "List open requests, oldest first",
    method: "GET",
    path: "/approvals",
    scope: "read",
    inbox: true,
    input: z.strictObject({
      run_id: s.name.optional().describe("Only this run's."),
      cursor: s.cursor,
      limit: s.limit,
    }),
    output: z.object({ approvals: z.array(Approval), cursor: s.nextCursor }),
    handle: ({ run_id: runId, ...page }, { api }) => api.approvals.list({ runId, ...page }),
  }),

  operation({
    name: "decide_approval",
    summary: "Answer a request. Only a person may: an API key is refused",
    method: "POST",
    path: "/approvals/{id}/decide",
    scope: "execute",
    inbox: true,
    input: z.strictObject({ id: s.name, decision, note: z.string().optional(), value: s.payload }),
    target: "id",
    output: z.object({ decision, by: z.string() }),
    handle: ({ id, ...answer }, { api }) => api.approvals.decide(id, answer),
  }),
];
