import type { RunEvent } from "../../../src/values/run.ts";
import { number } from "../ui/format.ts";
import { Section } from "../ui/Value.tsx";

const MAX_LINES = 500;

export function Logs({ events }: { events: RunEvent[] }) {
  if (events.length === 0) return null;
  const aside =
    events.length > MAX_LINES && `The last ${MAX_LINES} of ${number(events.length)}. The journal has all.`;
  return (
    <Section title="Logs" aside={aside}>
      <pre className="code">
        {events.slice(-MAX_LINES).map(({ seq, at, message }) => (
          <span key={seq}>
            <span className="muted">{at.toLocaleTimeString()}</span> {`${message}\n`}
          </span>
        ))}
      </pre>
    </Section>
  );
}
