import { useState } from "react";
import type { RunFilter } from "../../../src/engine/api/types.ts";
import { api } from "../api/client.ts";
import { useQuery } from "../api/query.ts";
import { Link, to, useRoute } from "../shell/router.tsx";
import { useMay } from "../shell/session.ts";
import { Empty, Loaded } from "../ui/Notices.tsx";
import { Page } from "../ui/Page.tsx";
import { Pager } from "../ui/Pager.tsx";
import { BulkActions } from "./BulkActions.tsx";
import { Filters } from "./Filters.tsx";
import { RunsTable } from "./RunsTable.tsx";

const NONE: ReadonlySet<string> = new Set();

function NoRuns({ filtered }: { filtered: boolean }) {
  return (
    <Empty icon="runs" title={filtered ? "No runs match" : "No runs yet"}>
      <p>{filtered ? "Nothing fits these filters." : "Each run appears here as soon as it starts."}</p>
      <Link className="button" href={filtered ? to.runs() : "workflows"}>
        {filtered ? "Show all runs" : "Start one"}
      </Link>
    </Empty>
  );
}

export function RunsPage() {
  const { param } = useRoute();
  const filter = { workflow: param("workflow"), status: param("status"), phase: param("phase") } as RunFilter;
  const traceId = param("trace");
  const options = { ...filter, traceId, cursor: param("cursor") };
  const page = useQuery([options], () => api.runs.list({ ...options, brief: true }));

  // A selection belongs to the list that it was made in.
  const list = JSON.stringify(options);
  const [selected, select] = useState({ list, ids: NONE });
  const selection = {
    ids: selected.list === list ? selected.ids : NONE,
    set: (ids: ReadonlySet<string>) => select({ list, ids }),
  };
  const commands = useMay("execute");
  const any = Boolean(page.data?.runs.length) || selection.ids.size > 0;

  return (
    <Page
      title={traceId ? `Trace ${traceId}` : "Runs"}
      under={traceId ? { href: to.runs(), label: "Runs" } : undefined}
      actions={commands && any && <BulkActions filter={traceId ? {} : filter} selection={selection} />}
    >
      {!traceId && <Filters filter={filter} />}
      <div className="card">
        <Loaded query={page}>
          {({ runs }) =>
            runs.length > 0 ? (
              <RunsTable runs={runs} selection={commands ? selection : undefined} />
            ) : (
              <NoRuns filtered={list !== "{}"} />
            )
          }
        </Loaded>
      </div>
      <Pager next={page.data?.cursor} />
    </Page>
  );
}
