import type { BudgetFacts } from "../../kernel/commands/caps.ts";
import { budgetsOf, type RecordChange, type Share, SPACES } from "../../kernel/records.ts";
import type { RunState } from "../../kernel/state.ts";
import type { Core } from "../core.ts";

/**
 * What the other runs under each of a run's caps have used, and guards that fail if any reserves more meanwhile.
 * With `maxShares` the figures may fall short.
 */
export async function loadBudgets(
  core: Core,
  state: RunState,
  maxShares = Infinity,
): Promise<{ budgets: BudgetFacts[]; guards: RecordChange[] }> {
  const budgets: BudgetFacts[] = [];
  const guards: RecordChange[] = [];
  for (const { runId, capUsd } of budgetsOf(state)) {
    const prefix = `${runId}/`;
    // The guard has the least key, so it is read no later than the shares.
    const guard: RecordChange = { space: SPACES.budget, key: prefix, value: "", expect: null };
    const budget = { capUsd, spentUsd: 0, reservedUsd: 0 };
    const query = { space: SPACES.budget, prefix };
    const shares =
      maxShares === Infinity
        ? core.reader.all(query)
        : await core.reader.scan({ ...query, limit: maxShares });
    for await (const { key, value, version } of shares) {
      if (key === prefix) guard.expect = version;
      if (key === prefix || key === prefix + state.id) continue;
      const share = JSON.parse(value) as Share;
      budget.spentUsd += share.spentUsd;
      budget.reservedUsd += share.reservedUsd;
    }
    budgets.push(budget);
    guards.push(guard);
  }
  return { budgets, guards };
}
