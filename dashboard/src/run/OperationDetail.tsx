import type { Decision } from "../../../src/engine/api/approvals.ts";
import type { Run, Sender } from "../../../src/values/run.ts";
import { Link, to } from "../shell/router.tsx";
import { dollars, nameOf, words } from "../ui/format.ts";
import { Facts } from "../ui/Page.tsx";
import { Status } from "../ui/Status.tsx";
import { Ago, Countdown, Elapsed } from "../ui/Time.tsx";
import { ErrorView, Value } from "../ui/Value.tsx";
import { Attempts } from "./Attempts.tsx";
import { costOf, isAttempting, type Operation, outcomeOf } from "./history.ts";
import { Logs } from "./Logs.tsx";
import { StepActions } from "./StepActions.tsx";
import { Stream } from "./Stream.tsx";
import { LiveTranscript, Transcript } from "./Transcript.tsx";

const DUE: Record<string, string> = { sleeping: "Wakes", retrying: "Next attempt" };

function Said({ runId, operation }: { runId: string; operation: Operation }) {
  const { id, opened, attempts, streams } = operation;
  if (!opened.agent) return streams && <Stream runId={runId} op={id} />;
  const kept = attempts.flatMap(({ endedAt, transcript }) => (endedAt ? transcript : []));
  return isAttempting(operation) ? (
    <LiveTranscript runId={runId} op={id} earlier={kept} />
  ) : (
    <Transcript entries={kept} />
  );
}

export function OperationDetail({
  run,
  operation,
  input,
}: {
  run: Run;
  operation: Operation;
  input: unknown;
}) {
  const { opened, closed, status, dueAt, attempts } = operation;
  const costUsd = costOf(attempts);
  const { childId, event, key, agent } = opened as Record<string, string | undefined>;
  const answer = opened.request ? (closed?.payload as Decision | undefined) : undefined;
  return (
    <>
      <Facts
        of={{
          Status: <Status of={status} />,
          Outcome: words(outcomeOf(operation) ?? ""),
          Began: <Ago at={opened.at} />,
          Took: <Elapsed from={opened.at} until={closed?.at ?? run.endedAt} />,
          [DUE[status] ?? "Expires"]: dueAt && <Countdown until={dueAt} />,
          Cost: costUsd > 0 && dollars(costUsd),
          Agent: agent,
          Event: !opened.request && event,
          Key: key,
          "Answered by": Boolean(closed?.from) && nameOf(closed?.from as Sender),
          Note: answer?.note,
          "Child run": childId && (
            <Link className="mono" href={to.run(childId)}>
              {childId}
            </Link>
          ),
        }}
      />
      <StepActions run={run} operation={operation} />
      {closed?.error && attempts.at(-1)?.error !== closed.error && <ErrorView error={closed.error} />}
      <Value title="Input" value={input} />
      <Value title="Output" value={closed?.output} />
      <Value title="Received" value={answer ? answer.value : closed?.payload} />
      <Said runId={run.runId} operation={operation} />
      <Attempts attempts={attempts} />
      <Logs events={operation.logs} />
    </>
  );
}
