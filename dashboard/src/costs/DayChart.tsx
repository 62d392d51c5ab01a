import type { SpendTotal } from "../../../src/engine/chores/spending.ts";
import { dollars } from "../ui/format.ts";
import { sum } from "./totals.ts";

export function DayChart({ costs, days }: { costs: SpendTotal[]; days: string[] }) {
  const byDay = Map.groupBy(costs, ({ day }) => day);
  const spent = days.map((day) => ({ day, usd: sum(byDay.get(day)).costUsd }));
  const most = Math.max(...spent.map(({ usd }) => usd));
  return (
    <div className="chart" role="img" aria-label="Cost by day. The last table has the figures.">
      <span className="muted small">{dollars(most)}</span>
      <div className="columns">
        {spent.map(({ day, usd }) => (
          <span
            key={day}
            title={`${day}: ${dollars(usd)}`}
            style={{ height: `${(100 * usd) / (most || 1)}%` }}
          />
        ))}
      </div>
      <span className="ticks muted small">
        <span>{days[0]}</span>
        <span>Today (UTC)</span>
      </span>
    </div>
  );
}
