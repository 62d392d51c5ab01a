import type { WorkflowSummary } from "../../../src/engine/api/workflows.ts";
import { Link, to } from "../shell/router.tsx";
import { Empty, Loaded } from "../ui/Notices.tsx";
import { Page } from "../ui/Page.tsx";
import { Ago } from "../ui/Time.tsx";
import { Counts } from "./Counts.tsx";
import { useWorkflows } from "./queries.ts";

function WorkflowRow({
  workflow: { name, description, version, served, schedules },
}: {
  workflow: WorkflowSummary;
}) {
  const nextAt = Math.min(...schedules.map((schedule) => schedule.nextAt?.getTime() ?? Infinity));
  return (
    <tr>
      <td>
        <Link className="row-link clip" href={to.workflow(name)}>
          {name}
        </Link>
        <span className="clip muted small">{served ? description : "No running process has its code"}</span>
      </td>
      <td>
        <Counts workflow={name} brief />
      </td>
      <td className="figure wide muted">{nextAt < Infinity && <Ago at={new Date(nextAt)} />}</td>
      <td className="figure wide">{version}</td>
    </tr>
  );
}

export function WorkflowsPage() {
  return (
    <Page title="Workflows">
      <div className="card">
        <Loaded query={useWorkflows()}>
          {(workflows) =>
            workflows.length === 0 ? (
              <Empty icon="workflows" title="No workflows yet">
                <p>
                  Run <code>stepwell init</code> for a starter, or <code>stepwell dev</code> in a folder of
                  your own.
                </p>
              </Empty>
            ) : (
              <table className="table">
                <thead>
                  <tr>
                    <th>Workflow</th>
                    <th>Runs</th>
                    <th className="figure wide">Scheduled</th>
                    <th className="figure wide">Version</th>
                  </tr>
                </thead>
                <tbody>
                  {workflows.map((workflow) => (
                    <WorkflowRow key={workflow.name} workflow={workflow} />
                  ))}
                </tbody>
              </table>
            )
          }
        </Loaded>
      </div>
    </Page>
  );
}
