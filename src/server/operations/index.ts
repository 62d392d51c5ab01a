// The table of operations. A new family is a file here and a line below.
import type { Operation } from "../operation.ts";
import { admin } from "./admin.ts";
import { approvals } from "./approvals.ts";
import { apps } from "./apps.ts";
import { commands } from "./commands.ts";
import { dev } from "./dev.ts";
import { flows } from "./flows.ts";
import { graphs } from "./graphs.ts";
import { insight } from "./insight.ts";
import { logs } from "./logs.ts";
import { overviews } from "./overviews.ts";
import { reading } from "./reading.ts";
import { starting } from "./starting.ts";
import { workers } from "./workers.ts";
import { workflows } from "./workflows.ts";

/** By the tag that each family has in the OpenAPI document. */
export const FAMILIES: Record<string, Operation[]> = {
  runs: [...starting, ...reading, ...logs, ...insight, ...overviews, ...commands],
  approvals,
  workflows: [...workflows, ...graphs],
  workers,
  apps: [...apps, ...flows],
  admin,
  dev,
};

export const OPERATIONS: ReadonlyMap<string, Operation> = new Map(
  Object.values(FAMILIES).flatMap((family) => family.map((operation) => [operation.name, operation])),
);
