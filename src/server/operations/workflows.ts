// What can be started: workflows in code, and stored JSON definitions.
import { z } from "zod";
import { allWorkflows } from "../catalog.ts";
import { operation } from "../operation.ts";
import * as s from "./schemas.ts";

const MAX_REGISTERED = 100;

const Workflow = s.component(
  "Workflow",
  z.object({
    name: z.string(),
    version: s.version,
    kind: z.enum(["code", "definition"]),
    description: z.string().nullable(),
    input_schema: s.payload.describe("A JSON Schema, or null."),
    served: z.boolean().describe("False when its code is in no running node."),
    schedules: z.array(
      z.object({ name: z.string(), cron: z.string(), timezone: z.string(), next_at: s.time.nullable() }),
    ),
  }),
);

const NewDefinition = s.component(
  "NewDefinition",
  z.strictObject({ id: s.name, body: z.unknown().describe("The workflow's document.") }),
);

const DefinitionVersion = s.component("DefinitionVersion", z.object({ id: z.string(), version: s.version }));

const DefinitionInfo = s.component(
  "DefinitionInfo",
  DefinitionVersion.extend({ description: z.string().nullable(), created_at: s.time }),
);

export const workflows = [
  operation({
    name: "list_workflows",
    summary: "List what can be started",
    method: "GET",
    path: "/workflows",
    scope: "read",
    input: z.strictObject({}),
    output: z.object({ workflows: z.array(Workflow) }),
    handle: async (_, { service, project }) => ({ workflows: await allWorkflows(service.engine, project) }),
  }),

  operation({
    name: "put_definition",
    summary: "Store a JSON workflow. An unchanged body keeps its version",
    method: "POST",
    path: "/definitions",
    scope: "admin",
    input: NewDefinition,
    target: "id",
    output: DefinitionVersion,
    handle: (definition, { api }) => api.definitions.put(definition),
  }),

  operation({
    name: "list_definitions",
    summary: "List the stored JSON workflows",
    method: "GET",
    path: "/definitions",
    scope: "read",
    input: z.strictObject({ cursor: s.cursor, limit: s.limit }),
    output: z.object({
      definitions: z.array(DefinitionInfo),
      cursor: s.nextCursor,
    }),
    handle: (options, { api }) => api.definitions.list(options),
  }),

  operation({
    name: "get_definition",
    summary: "Read a stored JSON workflow",
    method: "GET",
    path: "/definitions/{id}",
    scope: "read",
    input: z.strictObject({ id: s.name, version: s.version.optional().describe("Default: the highest.") }),
    target: "id",
    output: DefinitionInfo.extend({ body: s.payload }),
    handle: ({ id, version }, { api }) => api.definitions.get(id, { version }),
  }),

  operation({
    name: "register_worker",
    summary: "Store the JSON workflows that a worker serves, and learn the lease's timings",
    method: "POST",
    path: "/workers/register",
    scope: "worker",
    input: z.strictObject({
      worker_id: s.name,
      definitions: z.array(NewDefinition).max(MAX_REGISTERED).optional(),
    }),
    output: z.object({
      definitions: z.array(DefinitionVersion),
      lease_ttl_ms: s.count,
      heartbeat_ms: s.count,
    }),
    async handle({ definitions: given = [] }, { api, service: { tasks } }) {
      const definitions = [];
      for (const definition of given) definitions.push(await api.definitions.put(definition));
      return { definitions, leaseTtlMs: tasks.leaseMs, heartbeatMs: tasks.heartbeatMs };
    },
  }),
];
