import { useEffect } from "react";
import type { RunOverview } from "../../../src/server/operations/overviews.ts";
import { hasCode } from "../../../src/values/errors.ts";
import { api } from "../api/client.ts";
import { useQuery } from "../api/query.ts";
import { Store, useStore } from "../api/store.ts";
import { Link, to } from "../shell/router.tsx";
import { Button, CopyButton } from "../ui/Button.tsx";
import { dollars, isScheduled, nameOf, plural } from "../ui/format.ts";
import { Empty, Failure, Loading, Refusal } from "../ui/Notices.tsx";
import { Facts, Page } from "../ui/Page.tsx";
import { Status, standingOf, toneOf } from "../ui/Status.tsx";
import { Ago, Elapsed, inLocalTime } from "../ui/Time.tsx";
import { RunActions } from "./RunActions.tsx";
import { useFeed } from "./useFeed.ts";
import { Workbench } from "./Workbench.tsx";

const RUNS = { href: to.runs(), label: "Runs" };
/** The journal's stream says when the run moves, so this only keeps the times in `why` current. */
const REFRESH_MS = 10_000;
const SETTLE_MS = 400;

/** Goes up, at most a few times a second, while the open run's journal grows. */
const moves = new Store(0);
let settling: number | undefined;

function noteMove(): void {
  if (settling) return;
  settling = window.setTimeout(() => {
    settling = undefined;
    moves.set(moves.value + 1);
  }, SETTLE_MS);
}

function RunLink({ runId }: { runId: string }) {
  return (
    <Link className="mono" href={to.run(runId)}>
      {runId}
    </Link>
  );
}

function Summary({ overview: { run, why, approvals, startedBy, forkOf, flow } }: { overview: RunOverview }) {
  return (
    <>
      <p className={`note why ${toneOf(standingOf(run))}`}>
        <span className="grow">{inLocalTime(why)}</span>
        {approvals.length > 0 && <Link href={`inbox?run=${run.runId}`}>Open the request</Link>}
      </p>
      <Facts
        of={{
          Run: (
            <>
              <code>{run.runId}</code>
              <CopyButton label="Copy the run's id" text={() => run.runId} />
            </>
          ),
          App: flow?.app && <Link href={`apps/${flow.app}`}>{flow.app}</Link>,
          Preview: flow?.preview,
          Workflow: !flow?.app && (
            <Link href={to.workflow(run.workflow, { version: run.version })}>Version {run.version}</Link>
          ),
          Started: <Ago at={run.createdAt} />,
          "Started by": startedBy ? nameOf(startedBy) : isScheduled(run) && "A schedule",
          Took: <Elapsed from={run.createdAt} until={run.endedAt} />,
          Cost: run.costUsd > 0 && dollars(run.costUsd),
          Retried: run.generation > 0 && plural(run.generation, "time"),
          Parent: run.parentRunId && <RunLink runId={run.parentRunId} />,
          "Fork of": forkOf && <RunLink runId={forkOf} />,
        }}
      />
    </>
  );
}

function LiveRun({ overview }: { overview: RunOverview }) {
  const { run, eventCount } = overview;
  const { reading, readEarlier } = useFeed(overview);
  const lastSeq = reading.history.events.at(-1)?.seq ?? -1;
  useEffect(() => {
    if (lastSeq >= eventCount) noteMove();
  }, [lastSeq, eventCount]);

  return (
    <Page
      title={run.workflow}
      under={RUNS}
      size="full"
      badge={<Status of={standingOf(run)} />}
      actions={<RunActions overview={overview} />}
    >
      <Summary overview={overview} />
      <Refusal error={reading.error} />
      <Workbench overview={overview} reading={reading} />
      {reading.unread > 0 && (
        <p className="actions muted">
          The diagram and lists leave out the first {plural(reading.unread, "event")}.
          <Button disabled={reading.readingEarlier} onClick={readEarlier}>
            {reading.readingEarlier ? "Reading…" : "Read earlier events"}
          </Button>
        </p>
      )}
    </Page>
  );
}

export function RunPage({ id }: { id: string }) {
  const read = () => api.call<RunOverview>("get_run_overview", { run: id });
  const { data, error } = useQuery([id], read, { everyMs: REFRESH_MS, revision: useStore(moves) });
  if (data) return <LiveRun key={data.run.runId} overview={data} />;
  if (!error) return <Loading />;
  return (
    <Page title={id} under={RUNS}>
      {hasCode(error, "run_not_found") ? (
        <Empty icon="search" title="No such run">
          <p>
            No run of this project has this id or idempotency key. It may have been erased, or removed by
            retention.
          </p>
        </Empty>
      ) : (
        <Failure error={error} />
      )}
    </Page>
  );
}
