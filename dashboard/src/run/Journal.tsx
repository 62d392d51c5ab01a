import { useState } from "react";
import type { RunEvent, Sender } from "../../../src/values/run.ts";
import { Button } from "../ui/Button.tsx";
import { Dialog } from "../ui/Dialog.tsx";
import { nameOf } from "../ui/format.ts";
import { Code } from "../ui/Value.tsx";
import { VirtualList } from "../ui/VirtualList.tsx";
import { oneLine } from "../ui/value-text.ts";

const CLOCK = new Intl.DateTimeFormat(undefined, {
  hour: "2-digit",
  minute: "2-digit",
  second: "2-digit",
  fractionalSecondDigits: 3,
  hour12: false,
});

function gistOf({ message, error, reason, from, ...event }: RunEvent): string {
  if (from) return `from ${nameOf(from as Sender)}`;
  const value = event.output ?? event.progress ?? event.usage ?? event.value ?? event.input;
  return String(message ?? error?.message ?? reason ?? (value === undefined ? "" : oneLine(value))).slice(
    0,
    200,
  );
}

export function Journal({ events }: { events: RunEvent[] }) {
  const [filter, setFilter] = useState("");
  const [open, setOpen] = useState<RunEvent>();
  const wanted = filter.trim().toLowerCase();
  const fits = ({ kind, name, message, error }: RunEvent) =>
    [kind, name, message, error?.message].some((text) => text?.toLowerCase().includes(wanted));
  return (
    <>
      <div className="panel-bar">
        <input
          type="search"
          aria-label="Filter the journal"
          placeholder="Filter by kind, step or message"
          value={filter}
          onChange={({ target }) => setFilter(target.value)}
        />
      </div>
      <VirtualList
        label="Journal"
        items={wanted ? events.filter(fits) : events}
        keyOf={({ seq }) => seq}
        follow
      >
        {(event) => (
          <button type="button" className="row journal-row" onClick={() => setOpen(event)}>
            <span className="figure muted">{event.seq}</span>
            <span className="muted">{CLOCK.format(event.at)}</span>
            <span className={`clip mono ${event.error ? "bad" : ""}`}>{event.kind}</span>
            <span className="clip">
              {event.name} <span className="muted">{gistOf(event)}</span>
            </span>
          </button>
        )}
      </VirtualList>
      {open && (
        <Dialog title={`Event ${open.seq}`} onClose={() => setOpen(undefined)}>
          <div className="stack">
            <Code value={open} />
            <div className="actions end">
              <Button onClick={() => setOpen(undefined)}>Close</Button>
            </div>
          </div>
        </Dialog>
      )}
    </>
  );
}
