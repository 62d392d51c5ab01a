// The workflows written in code that any node has registered.
import { DEFAULT_PROJECT } from "../../values/defaults.ts";
import type { JsonSchema } from "../../values/schema.ts";
import { WORKFLOW_SPACE, type WorkflowInfo } from "../catalog.ts";
import { type ScheduleRecord, scheduleSpace } from "../chores/schedules.ts";
import type { Core } from "../core.ts";
import { liveNodes } from "../membership.ts";

export interface WorkflowSummary {
  name: string;
  /** The one that new runs get. */
  version: number;
  kind: "code" | "definition";
  description: string | null;
  inputSchema: JsonSchema | null;
  /** False when its code is in no running node, so that its runs stay queued. */
  served: boolean;
  schedules: { name: string; cron: string; timezone: string; nextAt: Date | null }[];
}

async function schedulesOf(core: Core, workflow: string): Promise<WorkflowSummary["schedules"]> {
  const schedules: WorkflowSummary["schedules"] = [];
  for await (const { key, value } of core.reader.all({ space: scheduleSpace(workflow) })) {
    const { cron, timezone, nextAt } = JSON.parse(value) as ScheduleRecord;
    schedules.push({ name: key, cron, timezone, nextAt: nextAt === null ? null : new Date(nextAt) });
  }
  return schedules;
}

/** In order of name. Schedules start their runs in the default project, so only it is shown them. */
export async function listWorkflows(core: Core, project: string): Promise<WorkflowSummary[]> {
  core.checkOpen();
  const held = new Set([...(await liveNodes(core)).values()].flatMap(({ programs }) => programs));
  const infos: WorkflowInfo[] = [];
  for await (const { value } of core.reader.all({ space: WORKFLOW_SPACE })) infos.push(JSON.parse(value));
  const summary = async (info: WorkflowInfo): Promise<WorkflowSummary> => ({
    name: info.name,
    version: info.version,
    kind: "code",
    description: info.description ?? null,
    inputSchema: info.inputSchema ?? null,
    served: held.has(info.program),
    schedules: project === DEFAULT_PROJECT ? await schedulesOf(core, info.name) : [],
  });
  return Promise.all(infos.map(summary));
}
