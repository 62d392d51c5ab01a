import type { SpendTotal } from "../../../src/engine/chores/spending.ts";
import { Link, to } from "../shell/router.tsx";
import { dollars, number, words } from "../ui/format.ts";
import { sum } from "./totals.ts";

export function Breakdown({ costs, by }: { costs: SpendTotal[]; by: "workflow" | "model" | "day" }) {
  const rows = Array.from(
    Map.groupBy(costs, (cost) => cost[by]),
    ([name, group]) => ({ name, ...sum(group) }),
  );
  rows.sort((a, b) => (by === "day" ? b.name.localeCompare(a.name) : b.costUsd - a.costUsd));
  const whole = sum(costs).costUsd || 1;
  return (
    <div className="card">
      <table className="table" aria-label={`Cost by ${by}`}>
        <thead>
          <tr>
            <th>{words(by)}</th>
            <th className="wide">Share</th>
            <th className="figure wide">Tokens in</th>
            <th className="figure wide">Tokens out</th>
            <th className="figure">Cost</th>
          </tr>
        </thead>
        <tbody>
          {rows.map(({ name, costUsd, inputTokens, outputTokens }) => (
            <tr key={name}>
              <td>
                {by === "workflow" ? (
                  <Link className="row-link clip" href={to.runs({ workflow: name })}>
                    {name}
                  </Link>
                ) : (
                  <span className="clip">{name}</span>
                )}
              </td>
              <td className="wide">
                <span
                  className="share"
                  role="img"
                  aria-label={`${Math.round((100 * costUsd) / whole)}%`}
                  style={{ width: `${(100 * costUsd) / whole}%` }}
                />
              </td>
              <td className="figure wide">{number(inputTokens)}</td>
              <td className="figure wide">{number(outputTokens)}</td>
              <td className="figure">{dollars(costUsd)}</td>
            </tr>
          ))}
        </tbody>
      </table>
    </div>
  );
}
