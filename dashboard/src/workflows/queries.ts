import type { RunCounts } from "../../../src/server/operations/overviews.ts";
import { api } from "../api/client.ts";
import { useQuery } from "../api/query.ts";

export const useWorkflows = () => useQuery([], () => api.workflows.list(), { everyMs: 10_000 });

export const useCounts = (workflow?: string, { upTo = 1000, everyMs = 6000 } = {}) =>
  useQuery([workflow], () => api.call<RunCounts>("count_runs", { workflow, upTo }), { everyMs });
