import { useMemo } from "react";
import type { Run, Span, Trace as TraceData } from "../../../src/values/run.ts";
import { api } from "../api/client.ts";
import { useQuery } from "../api/query.ts";
import { Link, navigate, to, useRoute } from "../shell/router.tsx";
import { Button } from "../ui/Button.tsx";
import { Dialog } from "../ui/Dialog.tsx";
import { number } from "../ui/format.ts";
import { Loaded, Refusal } from "../ui/Notices.tsx";
import { Facts } from "../ui/Page.tsx";
import { Status } from "../ui/Status.tsx";
import { Elapsed } from "../ui/Time.tsx";
import { Value } from "../ui/Value.tsx";
import { Waterfall } from "./Waterfall.tsx";

type Placed = Span & { depth: number };

/** Each span after its parent. One whose parent is not given is a root. */
function inTreeOrder(spans: Span[]): Placed[] {
  const ids = new Set<string | null>(spans.map(({ spanId }) => spanId));
  const under = Map.groupBy(spans, ({ parentSpanId }) => (ids.has(parentSpanId) ? parentSpanId : null));
  const from = (id: string | null, depth: number): Placed[] =>
    (under.get(id) ?? []).flatMap((span) => [{ ...span, depth }, ...from(span.spanId, depth + 1)]);
  return from(null, 0);
}

function SpanDialog({ span }: { span: Span }) {
  const close = () => navigate(to.here({ span: null }));
  return (
    <Dialog title={span.name} onClose={close}>
      <div className="stack">
        <Facts
          of={{
            Status: <Status of={span.status} />,
            Kind: span.kind,
            Took: <Elapsed from={span.startedAt} until={span.endedAt} />,
            Attempt: span.attempt,
            Span: <code>{span.spanId}</code>,
            Run: <Link href={to.run(span.runId, { op: span.op })}>{span.runId}</Link>,
          }}
        />
        <Refusal error={span.error} />
        {Object.keys(span.attributes).length > 0 && <Value title="Attributes" value={span.attributes} />}
        <div className="actions end">
          <Button onClick={close}>Close</Button>
        </div>
      </div>
    </Dialog>
  );
}

function Spans({ run, trace: { spans, truncated } }: { run: Run; trace: TraceData }) {
  const placed = useMemo(() => inTreeOrder(spans), [spans]);
  const wanted = useRoute().param("span");
  const open = spans.find(({ spanId }) => spanId === wanted);
  return (
    <>
      {truncated && <p className="panel-bar muted">Only the first {number(spans.length)} spans are shown.</p>}
      <Waterfall
        label="Trace"
        items={placed}
        keyOf={({ spanId }) => spanId}
        rowOf={(span) => ({ ...span, href: to.here({ span: span.spanId }) })}
        from={run.createdAt}
        until={run.endedAt}
      />
      {open && <SpanDialog span={open} />}
    </>
  );
}

export function Trace({ run }: { run: Run }) {
  const read = () => api.runs.trace(run.runId);
  const trace = useQuery([run.runId], read, { everyMs: run.endedAt ? false : 5000, revision: run.status });
  return <Loaded query={trace}>{(data) => <Spans run={run} trace={data} />}</Loaded>;
}
