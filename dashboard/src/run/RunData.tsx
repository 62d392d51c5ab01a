import type { Run } from "../../../src/values/run.ts";
import { Link, to } from "../shell/router.tsx";
import { Facts } from "../ui/Page.tsx";
import { Ago } from "../ui/Time.tsx";
import { ErrorView, Section, Value } from "../ui/Value.tsx";
import type { History } from "./history.ts";
import { Logs } from "./Logs.tsx";

export function RunData({ run, history }: { run: Run; history: History }) {
  return (
    <div className="panel-body">
      {run.error && <ErrorView error={run.error} />}
      <Value title="Input" value={run.input} />
      <Value title="Output" value={run.output} />
      <Value title="Progress" value={run.progress} />
      <Logs events={history.events.filter(({ kind }) => kind === "log")} />
      <Section title="Details">
        <Facts
          of={{
            Trace: (
              <Link className="mono" href={to.runs({ trace: run.traceId })}>
                {run.traceId}
              </Link>
            ),
            "Idempotency key": run.idempotencyKey,
            Subject: run.subject,
            Priority: run.priority,
            Deadline: run.deadline && <Ago at={run.deadline} />,
          }}
        />
      </Section>
    </div>
  );
}
