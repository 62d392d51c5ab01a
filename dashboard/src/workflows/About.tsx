import type { WorkflowSummary } from "../../../src/engine/api/workflows.ts";
import { api } from "../api/client.ts";
import { useQuery } from "../api/query.ts";
import { RunsTable } from "../runs/RunsTable.tsx";
import { Link, to } from "../shell/router.tsx";
import { Loaded } from "../ui/Notices.tsx";
import { Ago } from "../ui/Time.tsx";
import { Section, Value } from "../ui/Value.tsx";
import { Counts } from "./Counts.tsx";

const RECENT_RUNS = 5;

export function About({ workflow: { name, schedules, inputSchema } }: { workflow: WorkflowSummary }) {
  const recent = useQuery([name], () => api.runs.list({ workflow: name, limit: RECENT_RUNS }));
  return (
    <div className="panel">
      <div className="panel-body">
        <Section title="Runs" aside={<Link href={to.runs({ workflow: name })}>Show all</Link>}>
          <Counts workflow={name} />
          <Loaded query={recent}>
            {({ runs }) =>
              runs.length > 0 && (
                <div className="card">
                  <RunsTable runs={runs} />
                </div>
              )
            }
          </Loaded>
        </Section>
        {schedules.length > 0 && (
          <Section title="Schedules">
            {schedules.map(({ name, cron, timezone, nextAt }) => (
              <p key={name} className="actions">
                <strong>{name}</strong> <code>{cron}</code> <span className="muted grow">{timezone}</span>
                {nextAt && <Ago at={nextAt} />}
              </p>
            ))}
          </Section>
        )}
        <Value title="Input schema" value={inputSchema ?? undefined} />
      </div>
    </div>
  );
}
