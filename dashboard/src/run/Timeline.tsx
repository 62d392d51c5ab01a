import type { Run } from "../../../src/values/run.ts";
import { to } from "../shell/router.tsx";
import { Empty } from "../ui/Notices.tsx";
import type { Operation } from "./history.ts";
import { type Row, Waterfall } from "./Waterfall.tsx";

export function kindOf({ kind, opened, undoes }: Operation): string {
  // A flow is told how it ended by one more call.
  if (undoes) return /^step:(failed|cancelled)@/.test(opened.op ?? "") ? "last call" : "rollback";
  if (opened.agent) return "agent";
  if (opened.request) return opened.event === "approval" ? "approval" : "request";
  return opened.kind === "step.scheduled" ? "task" : kind;
}

function rowOf(operation: Operation): Row {
  const { id, name, depth, status, opened, closed, attempts, voided } = operation;
  return {
    ...{ name, depth, status, startedAt: opened.at, endedAt: closed?.at, faded: voided },
    kind: kindOf(operation),
    href: to.here({ op: id, node: null }),
    parts: attempts.filter(({ seq }) => seq >= opened.seq),
  };
}

export function Timeline({ run, operations }: { run: Run; operations: Operation[] }) {
  if (operations.length === 0)
    return <Empty icon="clock" title={run.endedAt ? "This run took no steps" : "No steps yet"} />;
  return (
    <Waterfall
      label="Timeline"
      items={operations}
      keyOf={({ opened }) => opened.seq}
      rowOf={rowOf}
      from={run.createdAt}
      until={run.endedAt}
      follow
    />
  );
}
