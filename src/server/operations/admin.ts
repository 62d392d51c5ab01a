// A project's API keys, its audit log, and erasure.
import { z } from "zod";
import { readAudit } from "../audit.ts";
import { SCOPES } from "../caller.ts";
import { createKey, listKeys, revokeKey } from "../keys.ts";
import { operation } from "../operation.ts";
import * as s from "./schemas.ts";

const scopes = z.array(z.enum(SCOPES));

const Key = s.component(
  "Key",
  z.object({
    key_id: z.string(),
    name: z.string().nullable(),
    project: z.string(),
    scopes,
    created_at: s.time,
    revoked_at: s.time.nullable(),
  }),
);

const AuditEntry = s.component(
  "AuditEntry",
  z.object({
    at: s.time,
    action: z.string().describe("The operation's name."),
    who: s.Sender,
    target: z.string().nullable(),
    outcome: z.string().describe("allowed, or the code of the refusal."),
  }),
);

export const admin = [
  operation({
    name: "create_key",
    summary: "Make an API key for this project",
    method: "POST",
    path: "/keys",
    scope: "admin",
    input: z.strictObject({ scopes: scopes.min(1), name: s.name.optional() }),
    output: Key.extend({ api_key: z.string().describe("Shown only here.") }),
    async handle(options, call) {
      const key = await createKey(call, { ...options, project: call.project });
      call.target = key.keyId;
      return key;
    },
  }),

  operation({
    name: "list_keys",
    summary: "List this project's API keys",
    method: "GET",
    path: "/keys",
    scope: "admin",
    input: z.strictObject({}),
    output: z.object({ keys: z.array(Key) }),
    handle: async (_, call) => ({ keys: await listKeys(call, { project: call.project }) }),
  }),

  operation({
    name: "revoke_key",
    summary: "Revoke an API key",
    method: "DELETE",
    path: "/keys/{key_id}",
    scope: "admin",
    input: z.strictObject({ key_id: s.name }),
    output: Key,
    async handle({ key_id }, call) {
      const key = await revokeKey(call, key_id, { project: call.project });
      // Only now, since someone may give the key itself in place of its id.
      call.target = key.keyId;
      return key;
    },
  }),

  operation({
    name: "erase_subject",
    summary: "Delete a person's ended runs and parked events",
    method: "DELETE",
    path: "/subjects/{user_id}",
    scope: "admin",
    // The subject is no target: the audit log would then keep what was to be erased.
    input: z.strictObject({ user_id: s.name }),
    output: z.object({
      runs_erased: s.count,
      runs_in_flight: s.count,
      events_erased: s.count,
      note: z.string(),
    }),
    handle: ({ user_id }, { api }) => api.subjects.erase(user_id),
  }),

  operation({
    name: "list_audit",
    summary: "Read this project's audit log, latest first",
    method: "GET",
    path: "/audit",
    scope: "admin",
    input: z.strictObject({
      action: s.name.optional(),
      target: s.name.optional(),
      key_id: s.name.optional(),
      cursor: s.cursor,
      limit: s.limit,
    }),
    output: z.object({ entries: z.array(AuditEntry), cursor: s.nextCursor }),
    handle: ({ key_id: keyId, ...filter }, { core, project }) =>
      readAudit(core, project, { ...filter, keyId }),
  }),
];
