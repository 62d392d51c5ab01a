import { dollars, number } from "../ui/format.ts";
import { Status } from "../ui/Status.tsx";
import { Ago, Elapsed } from "../ui/Time.tsx";
import { ErrorView, Section } from "../ui/Value.tsx";
import type { Attempt } from "./history.ts";

const MAX_SHOWN = 50;

export function Attempts({ attempts }: { attempts: Attempt[] }) {
  if (attempts.length === 0) return null;
  return (
    <Section
      title="Attempts"
      aside={attempts.length > MAX_SHOWN && `The last ${MAX_SHOWN} of ${number(attempts.length)}`}
    >
      <ol className="attempts">
        {attempts
          .slice(-MAX_SHOWN)
          .reverse()
          .map((attempt) => (
            <li key={attempt.seq}>
              <div className="attempt-head">
                <strong>Attempt {attempt.number}</strong>
                <Status of={attempt.status} />
                {attempt.generation && <span className="count">retry {attempt.generation}</span>}
                {attempt.version !== undefined && <span className="count">version {attempt.version}</span>}
                <span className="muted">
                  <Ago at={attempt.startedAt} /> ·{" "}
                  <Elapsed from={attempt.startedAt} until={attempt.endedAt} />
                </span>
              </div>
              {[...Map.groupBy(attempt.usage, ({ model }) => model)].map(([model, reports]) => {
                const sum = (field: "inputTokens" | "outputTokens" | "costUsd") =>
                  reports.reduce((total, report) => total + (report[field] ?? 0), 0);
                const priced = reports.some(({ costUsd }) => costUsd !== undefined);
                return (
                  <p key={model} className="muted">
                    {model} · {number(sum("inputTokens"))} tokens in, {number(sum("outputTokens"))} out ·{" "}
                    {priced ? dollars(sum("costUsd")) : "no known price"}
                  </p>
                );
              })}
              {attempt.error && <ErrorView error={attempt.error} />}
            </li>
          ))}
      </ol>
    </Section>
  );
}
