import type { RunFilter } from "../../../src/engine/api/types.ts";
import { PHASES, STATUSES } from "../../../src/values/run.ts";
import { navigate, to } from "../shell/router.tsx";
import { bounded, words } from "../ui/format.ts";
import { Tabs } from "../ui/Page.tsx";
import { useCounts, useWorkflows } from "../workflows/queries.ts";

function Choice({
  param,
  any,
  value = "",
  options,
}: {
  param: string;
  any: string;
  value?: string;
  options: readonly string[];
}) {
  return (
    <select
      aria-label={words(param)}
      value={value}
      onChange={({ target }) => navigate(to.here({ [param]: target.value, cursor: null }))}
    >
      <option value="">{any}</option>
      {[...new Set(value ? [...options, value] : options)].map((option) => (
        <option key={option}>{option}</option>
      ))}
    </select>
  );
}

export function Filters({ filter: { workflow, status, phase } }: { filter: RunFilter }) {
  const counted = useCounts(workflow).data;
  const names = useWorkflows().data?.map(({ name }) => name) ?? [];
  const tabs = [undefined, ...STATUSES].map((each) => ({
    label: words(each ?? "all"),
    href: to.runs({ workflow, status: each }),
    current: each === status,
    count: each && counted?.counts[each] ? bounded(counted.counts[each], counted.upTo) : undefined,
  }));
  return (
    <div className="filters">
      <Tabs label="Status" tabs={tabs} />
      <div className="actions">
        {status === "running" && <Choice param="phase" any="Any phase" value={phase} options={PHASES} />}
        <Choice param="workflow" any="All workflows" value={workflow} options={names} />
      </div>
    </div>
  );
}
