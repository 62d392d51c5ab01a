import type { Run } from "../../../src/values/run.ts";
import { to, useRoute } from "../shell/router.tsx";
import { words } from "../ui/format.ts";
import { Tabs } from "../ui/Page.tsx";
import type { History } from "./history.ts";
import { Journal } from "./Journal.tsx";
import { RunData } from "./RunData.tsx";
import { Timeline } from "./Timeline.tsx";
import { Trace } from "./Trace.tsx";

export function RunTabs({ run, history }: { run: Run; history: History }) {
  const views = new Map([
    ["timeline", () => <Timeline run={run} operations={history.operations} />],
    ["journal", () => <Journal events={history.events} />],
    ["trace", () => <Trace run={run} />],
    ["data", () => <RunData run={run} history={history} />],
  ]);
  const wanted = useRoute().param("tab") ?? "";
  const current = views.has(wanted) ? wanted : "timeline";
  const tabs = [...views.keys()].map((tab) => ({
    label: words(tab),
    href: to.here({ tab }),
    current: tab === current,
  }));
  return (
    <div className="panel">
      <Tabs label="Views of the run" tabs={tabs} />
      {views.get(current)?.()}
    </div>
  );
}
