// What the runs under a cost cap have spent and set aside.
import type { BudgetFacts } from "../../kernel/commands/caps.ts";
import type { Grant } from "../../kernel/commands/tasks.ts";
import type { ArgsOf } from "../../kernel/decide.ts";
import type { Budget } from "../../kernel/events.ts";
import { type RecordChange, type Share, SPACES } from "../../kernel/records.ts";
import type { Core } from "../core.ts";
import { type DispatchOptions, dispatch } from "../dispatch.ts";

/** Bounds what a step that reserves nothing reads first. A larger tree is stopped by its reports reaching the cap. */
const MAX_SHARES_READ = 100;

const noShare = (): Share => ({ spentUsd: 0, reservedUsd: 0 });

/** One reading of the shares under a cap, with what this node has reserved since. */
export class Ledger {
  private readonly capUsd: number;
  /** Every reservation rewrites this record, under a guard. */
  private readonly guard: RecordChange;
  private readonly shares = new Map<string, Share>();
  private readonly total = noShare();
  /** What this node last wrote in the guard's record, whose version it has yet to read. */
  private mark?: string;

  private constructor({ runId, capUsd }: Budget) {
    this.capUsd = capUsd;
    this.guard = { space: SPACES.budget, key: `${runId}/`, expect: null };
  }

  /** With `maxShares` the figures may fall short. */
  static async read(core: Core, budget: Budget, maxShares?: number): Promise<Ledger> {
    const ledger = new Ledger(budget);
    const { space, key: prefix } = ledger.guard;
    const records = maxShares
      ? await core.reader.scan({ space, prefix, limit: maxShares })
      : core.reader.all({ space, prefix });
    // The guard has the least key, so it is read no later than the shares.
    for await (const { key, value, version } of records) {
      if (key === prefix) ledger.guard.expect = version;
      else ledger.add(key.slice(prefix.length), JSON.parse(value));
    }
    return ledger;
  }

  /** Of the runs other than this one. */
  factsFor(runId: string): BudgetFacts {
    const own = this.shares.get(runId) ?? noShare();
    return {
      capUsd: this.capUsd,
      spentUsd: this.total.spentUsd - own.spentUsd,
      reservedUsd: this.total.reservedUsd - own.reservedUsd,
    };
  }

  /** False if another node has reserved since this one did. */
  async holds(core: Core): Promise<boolean> {
    if (this.mark === undefined) return true;
    const record = await core.reader.record(this.guard);
    if (record?.value !== this.mark) return false;
    this.guard.expect = record.version;
    this.mark = undefined;
    return true;
  }

  /** Counts a reservation, and gives the guard to commit with it. If that does not land, the ledger holds no more. */
  reserve(runId: string, reservedUsd: number, mark: string): RecordChange {
    this.add(runId, { spentUsd: 0, reservedUsd });
    this.mark = mark;
    return { ...this.guard, value: mark };
  }

  private add(runId: string, { spentUsd, reservedUsd }: Share): void {
    const own = this.shares.get(runId) ?? noShare();
    this.shares.set(runId, own);
    for (const share of [own, this.total]) {
      share.spentUsd += spentUsd;
      share.reservedUsd += reservedUsd;
    }
  }
}

/** What some of the other runs under each of a run's caps have used. */
export function loadBudgets(core: Core, runId: string, budgets: Budget[]): Promise<BudgetFacts[]> {
  return Promise.all(
    budgets.map(async (budget) => (await Ledger.read(core, budget, MAX_SHARES_READ)).factsFor(runId)),
  );
}

/** Leases a task, after reading any caps that its run shares with others. */
export async function leaseWithinCaps(
  core: Core,
  runId: string,
  args: ArgsOf<"leaseTask">,
  options?: DispatchOptions,
): Promise<Grant | undefined> {
  const answer = await dispatch(core, runId, "leaseTask", args, options);
  if (!Array.isArray(answer)) return answer;
  const informed = { ...args, budgets: await loadBudgets(core, runId, answer) };
  return leaseWithinCaps(core, runId, informed, options);
}
