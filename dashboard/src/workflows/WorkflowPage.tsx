import { allNodes, labelOf } from "../../../src/diagram/browser.ts";
import type { WorkflowSummary } from "../../../src/engine/api/workflows.ts";
import { messageOf } from "../../../src/values/errors.ts";
import { Diagram } from "../diagram/Diagram.tsx";
import { NodePanel } from "../diagram/NodePanel.tsx";
import { useDrawing } from "../diagram/useDrawing.ts";
import { Link, navigate, to, useRoute } from "../shell/router.tsx";
import { useMay } from "../shell/session.ts";
import { Empty, Loaded, Loading } from "../ui/Notices.tsx";
import { Page } from "../ui/Page.tsx";
import { About } from "./About.tsx";
import { useWorkflows } from "./queries.ts";
import { StartButton } from "./StartButton.tsx";

const WORKFLOWS = { href: "workflows", label: "Workflows" };

function Versions({ versions, current }: { versions: number[]; current: number }) {
  return (
    <select
      aria-label="Version"
      value={current}
      onChange={({ target }) => navigate(to.here({ version: target.value, node: null }))}
    >
      {[...new Set([...versions, current])]
        .sort((a, b) => b - a)
        .map((version) => (
          <option key={version} value={version}>
            Version {version}
          </option>
        ))}
    </select>
  );
}

function Workflow({ workflow }: { workflow: WorkflowSummary }) {
  const { param } = useRoute();
  const version = Number(param("version")) || workflow.version;
  const { drawing, versions, problem, settled } = useDrawing(workflow.name, version);
  const node = drawing && allNodes(drawing.graph).find(({ id }) => id === param("node"));
  const starts = useMay("execute");
  return (
    <Page
      title={workflow.name}
      under={WORKFLOWS}
      size="full"
      actions={
        <>
          <Versions versions={[workflow.version, ...versions]} current={version} />
          {starts && <StartButton workflow={workflow} />}
        </>
      }
    >
      {workflow.description && <p className="muted">{workflow.description}</p>}
      {!workflow.served && (
        <p className="note tone-held">
          No running process has this workflow's code, so its runs stay queued.
        </p>
      )}
      {drawing?.warnings.map(({ file, line, column, message }) => (
        <p key={`${file}:${line}:${column} ${message}`} className="note tone-held">
          <code>{`${file}:${line}`}</code> {message}
        </p>
      ))}
      <div className="split">
        <div className="panel">
          {drawing && <Diagram graph={drawing.graph} selected={node?.id} />}
          {drawing?.drawnFrom === "runs" && (
            <p className="panel-foot muted">
              A flow has no source to read, so this shows the steps that its latest runs took.
            </p>
          )}
          {!settled && <Loading />}
          {settled && !drawing && (
            <Empty icon="workflows" title="No diagram of this version">
              <p>{messageOf(problem)}</p>
            </Empty>
          )}
        </div>
        {node ? (
          <NodePanel {...labelOf(node)} node={node} drawing={drawing} />
        ) : (
          <About workflow={workflow} version={version} />
        )}
      </div>
    </Page>
  );
}

export function WorkflowPage({ name }: { name: string }) {
  return (
    <Loaded query={useWorkflows()}>
      {(workflows) => {
        const workflow = workflows.find((each) => each.name === name);
        if (workflow) return <Workflow workflow={workflow} />;
        return (
          <Page title={name} under={WORKFLOWS}>
            <Empty icon="search" title="No workflow of this name is registered">
              <Link className="button" href={to.runs({ workflow: name })}>
                Show its runs
              </Link>
            </Empty>
          </Page>
        );
      }}
    </Loaded>
  );
}
