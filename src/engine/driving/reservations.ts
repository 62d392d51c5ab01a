// Makes this node's reservations in one tree of runs in turn. At once, all but one would miss their guard.
import { type BudgetFacts, mustWait } from "../../kernel/commands/caps.ts";
import { budgetsOf, type RecordChange } from "../../kernel/records.ts";
import { type RunState, rootOf } from "../../kernel/state.ts";
import type { Core } from "../core.ts";
import { Ledger } from "./budgets.ts";

export interface Reservation {
  usd: number;
  /** As it is now. */
  state(): RunState;
  /** Resolves when the attempt's start has been answered, or given up. */
  commit(budgets: BudgetFacts[], guards: RecordChange[]): Promise<void>;
  /** Called in place of `commit` when it cannot be made yet. */
  wait(): void;
}

export function reserve(core: Core, reservation: Reservation): void {
  void core.queues.together(`budget ${rootOf(reservation.state())}`, reservation, async (line) => {
    // A reading serves only those who asked before it, so none misses what was spent before it asked.
    const ledgers = new Map<string, Ledger>();
    for (const each of line) {
      await make(core, each, ledgers).catch((error) => {
        core.chores.trouble(error);
        each.wait();
      });
    }
    return line;
  });
}

async function make(
  core: Core,
  { usd, state, commit, wait }: Reservation,
  known: Map<string, Ledger>,
): Promise<void> {
  const { id } = state();
  const ledgers = await Promise.all(
    budgetsOf(state()).map(async (budget) => {
      let ledger = known.get(budget.runId);
      if (!ledger || !(await ledger.holds(core))) ledger = await Ledger.read(core, budget);
      known.set(budget.runId, ledger);
      return ledger;
    }),
  );
  const budgets = ledgers.map((ledger) => ledger.factsFor(id));
  // Those that wait cost no commit, however many they are.
  if (mustWait(state(), usd, budgets)) return wait();
  const mark = core.ids.hex(16);
  await commit(
    budgets,
    ledgers.map((ledger) => ledger.reserve(id, usd, mark)),
  );
}
