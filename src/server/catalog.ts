// Everything that a project can start.
import type { Engine } from "../create-engine.ts";
import { listWorkflows, type WorkflowSummary } from "../engine/api/workflows.ts";
import { MAX_PAGE_SIZE } from "../values/limits.ts";

/** Workflows in code and stored definitions together, in order of name. */
export async function allWorkflows(engine: Engine, project: string): Promise<WorkflowSummary[]> {
  const { definitions } = engine.project(project);
  const summary = async ({ id }: { id: string }): Promise<WorkflowSummary> => {
    const { version, description, body } = await definitions.get(id);
    const inputSchema = (body as { input_schema?: object }).input_schema ?? null;
    return { name: id, version, kind: "definition", description, inputSchema, served: true, schedules: [] };
  };
  const all = await listWorkflows(engine.core, project);
  let cursor: string | null = null;
  do {
    const page = await definitions.list({ cursor, limit: MAX_PAGE_SIZE });
    all.push(...(await Promise.all(page.definitions.map(summary))));
    cursor = page.cursor;
  } while (cursor);
  return all.sort((a, b) => (a.name < b.name ? -1 : 1));
}
