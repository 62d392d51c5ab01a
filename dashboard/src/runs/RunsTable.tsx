import type { Run } from "../../../src/values/run.ts";
import { Link, to } from "../shell/router.tsx";
import { dollars, isScheduled } from "../ui/format.ts";
import { Status, standingOf } from "../ui/Status.tsx";
import { Ago, Elapsed } from "../ui/Time.tsx";
import { oneLine } from "../ui/value-text.ts";

export interface Selection {
  ids: ReadonlySet<string>;
  set(ids: ReadonlySet<string>): void;
}

function Select({
  label,
  runs,
  selection: { ids, set },
}: {
  label: string;
  runs: Run[];
  selection: Selection;
}) {
  const these = new Set(runs.map(({ runId }) => runId));
  const checked = [...these].every((id) => ids.has(id));
  const toggle = () => set(new Set(checked ? [...ids].filter((id) => !these.has(id)) : [...ids, ...these]));
  return <input type="checkbox" aria-label={label} checked={checked} onChange={toggle} />;
}

function Gist({ run: { error, blockedReason, input } }: { run: Run }) {
  const trouble = error?.message ?? blockedReason;
  if (trouble) return <span className="clip">{trouble.slice(0, 200)}</span>;
  return <span className="clip mono muted">{input !== undefined && oneLine(input)}</span>;
}

export function RunsTable({ runs, selection }: { runs: Run[]; selection?: Selection }) {
  return (
    <table className="table runs">
      <thead>
        <tr>
          {selection && (
            <th className="col-select">
              <Select label="Select every run on this page" runs={runs} selection={selection} />
            </th>
          )}
          <th className="col-status">Status</th>
          <th>Run</th>
          <th className="wide">Input or error</th>
          <th className="figure wide">Cost</th>
          <th className="figure wide">Took</th>
          <th className="figure">Updated</th>
        </tr>
      </thead>
      <tbody>
        {runs.map((run) => (
          <tr key={run.runId}>
            {selection && (
              <td className="col-select">
                <Select label={`Select ${run.runId}`} runs={[run]} selection={selection} />
              </td>
            )}
            <td>
              <Status of={standingOf(run)} />
            </td>
            <td>
              <Link className="row-link clip" href={to.run(run.runId)}>
                {run.workflow}
              </Link>
              <span className="clip mono muted small">
                {isScheduled(run) ? `${run.runId} · scheduled` : (run.idempotencyKey ?? run.runId)}
              </span>
            </td>
            <td className="wide">
              <Gist run={run} />
            </td>
            <td className="figure wide">{run.costUsd > 0 && dollars(run.costUsd)}</td>
            <td className="figure wide">
              <Elapsed from={run.createdAt} until={run.endedAt} />
            </td>
            <td className="figure muted">
              <Ago at={run.updatedAt} />
            </td>
          </tr>
        ))}
      </tbody>
    </table>
  );
}
