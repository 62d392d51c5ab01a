import { api } from "../api/client.ts";
import { useQuery } from "../api/query.ts";
import { Value } from "../ui/Value.tsx";

/** A step's id is unique in its document. A body or a branch is one step or a list of them. */
function stepIn(steps: unknown, id: string): unknown {
  for (const step of [steps ?? []].flat(Infinity) as { id: string; body?: unknown; branches?: object }[]) {
    const found = step.id === id ? step : stepIn([step.body ?? [], Object.values(step.branches ?? {})], id);
    if (found) return found;
  }
  return undefined;
}

export function useDefinition(id: string, version: number) {
  const read = () => api.call<{ body: { steps: unknown } }>("get_definition", { id, version });
  return useQuery([id, version], read, { everyMs: false }).data?.body;
}

/** A JSON workflow is stored as data, with no lines, so a node's source is its step. */
export function DefinedStep({ workflow, version, id }: { workflow: string; version: number; id: string }) {
  return <Value title="Source" value={stepIn(useDefinition(workflow, version)?.steps, id)} />;
}
