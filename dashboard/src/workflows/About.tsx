import type { WorkflowSummary } from "../../../src/engine/api/workflows.ts";
import { api } from "../api/client.ts";
import { useQuery } from "../api/query.ts";
import { useDefinition } from "../diagram/DefinedStep.tsx";
import { RunsTable } from "../runs/RunsTable.tsx";
import { Link, to } from "../shell/router.tsx";
import { Loaded } from "../ui/Notices.tsx";
import { Section, Value } from "../ui/Value.tsx";
import { Counts } from "./Counts.tsx";
import { Schedules } from "./Schedules.tsx";

const RECENT_RUNS = 5;

function Definition({ id, version }: { id: string; version: number }) {
  return <Value title="Definition" value={useDefinition(id, version)} />;
}

export function About({ workflow, version }: { workflow: WorkflowSummary; version: number }) {
  const { name, kind, schedules, inputSchema } = workflow;
  const recent = useQuery([name], () => api.runs.list({ workflow: name, limit: RECENT_RUNS, brief: true }));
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
        <Schedules schedules={schedules} />
        {kind === "definition" ? (
          <Definition id={name} version={version} />
        ) : (
          <Value title="Input schema" value={inputSchema ?? undefined} />
        )}
      </div>
    </div>
  );
}
