// Adds each report of usage to the totals by day, workflow and model. The totals outlive the runs.
import type { Spend } from "../../kernel/commands/caps.ts";
import type { RecordWrite, StoredRecord } from "../../store/store.ts";
import { digest } from "../../values/digest.ts";
import type { Core } from "../core.ts";

const TOTAL_SPACE = "spend-total";

export interface SpendTotal {
  /** In UTC, as 2027-01-31. */
  day: string;
  workflow: string;
  model: string;
  inputTokens: number;
  outputTokens: number;
  costUsd: number;
}

/** A conflict with another node leaves the reports where they are, to be taken again. */
export async function addToTotals(core: Core, reports: StoredRecord[]): Promise<void> {
  const byKey = new Map<string, SpendTotal[]>();
  for (const { value } of reports) {
    const {
      project,
      workflow,
      model,
      inputTokens,
      outputTokens,
      costUsd = 0,
      at,
    } = JSON.parse(value) as Spend;
    const day = new Date(at).toISOString().slice(0, 10);
    const key = `${digest(project)}/${day}/${digest(workflow, model)}`;
    byKey.set(key, [...(byKey.get(key) ?? []), { day, workflow, model, inputTokens, outputTokens, costUsd }]);
  }
  const add = async ([key, parts]: [string, SpendTotal[]]): Promise<RecordWrite> => {
    const record = await core.reader.record({ space: TOTAL_SPACE, key });
    const [total, ...rest] = [...parts, ...(record ? [JSON.parse(record.value)] : [])] as [
      SpendTotal,
      ...SpendTotal[],
    ];
    for (const part of rest) {
      for (const field of ["inputTokens", "outputTokens", "costUsd"] as const) total[field] += part[field];
    }
    return { space: TOTAL_SPACE, key, value: JSON.stringify(total), expect: record?.version ?? null };
  };
  const totals = await Promise.all([...byKey].map(add));
  await core.committer.write([
    ...totals,
    ...reports.map(({ space, key, version }) => ({ space, key, expect: version })),
  ]);
}

/** A project's totals from the day `since` on, oldest first. They trail the runs by about a second. */
export async function spendTotals(core: Core, project: string, since = ""): Promise<SpendTotal[]> {
  const prefix = `${digest(project)}/`;
  const totals: SpendTotal[] = [];
  for await (const { value } of core.reader.all({ space: TOTAL_SPACE, prefix, after: prefix + since }))
    totals.push(JSON.parse(value));
  return totals;
}
