import type { WorkflowSummary } from "../../../src/engine/api/workflows.ts";
import { Countdown } from "../ui/Time.tsx";
import { Section } from "../ui/Value.tsx";

export function Schedules({ schedules }: Pick<WorkflowSummary, "schedules">) {
  if (schedules.length === 0) return null;
  return (
    <Section title="Schedules">
      <div className="card">
        <table className="table" aria-label="Schedules">
          <thead>
            <tr>
              <th>Name</th>
              <th>When</th>
              <th className="figure">Next run</th>
            </tr>
          </thead>
          <tbody>
            {schedules.map(({ name, cron, timezone, nextAt }) => (
              <tr key={name}>
                <td>{name}</td>
                <td>
                  <code>{cron}</code>
                  <span className="clip muted small">{timezone}</span>
                </td>
                <td className="figure muted">{nextAt ? <Countdown until={nextAt} /> : "Never"}</td>
              </tr>
            ))}
          </tbody>
        </table>
      </div>
    </Section>
  );
}
