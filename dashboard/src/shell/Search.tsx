import { useState } from "react";
import { Dialog } from "../ui/Dialog.tsx";
import { Icon, type IconName } from "../ui/Icon.tsx";
import { useWorkflows } from "../workflows/queries.ts";
import { navigate, to } from "./router.tsx";

const MAX_WORKFLOWS = 8;
/** Alone, or in a `traceparent` header. */
const TRACE_ID = /^(?:00-)?([0-9a-f]{32})(?:-[0-9a-f]{16}-[0-9a-f]{2})?$/i;

interface Hit {
  icon: IconName;
  kind: string;
  name: string;
  href: string;
}

function hitsFor(text: string, workflows: string[]): Hit[] {
  const trace = TRACE_ID.exec(text)?.[1]?.toLowerCase();
  const hits = workflows
    .filter((name) => name.toLowerCase().includes(text.toLowerCase()))
    .slice(0, MAX_WORKFLOWS)
    .map((name): Hit => ({ icon: "workflows", kind: "Workflow", name, href: to.workflow(name) }));
  if (trace) hits.push({ icon: "runs", kind: "Runs of this trace", name: trace, href: to.runs({ trace }) });
  const kind = text.startsWith("run_") ? "Run" : "Run with this key";
  return text ? [...hits, { icon: "runs", kind, name: text, href: to.run(text) }] : hits;
}

export function Search({ onClose }: { onClose(): void }) {
  const [text, setText] = useState("");
  const [active, setActive] = useState(0);
  const hits = hitsFor(text.trim(), useWorkflows().data?.map(({ name }) => name) ?? []);
  const open = (hit: Hit | undefined) => {
    if (!hit) return;
    onClose();
    navigate(hit.href);
  };
  return (
    <Dialog title="Search" onClose={onClose}>
      <input
        role="combobox"
        aria-label="Search"
        aria-expanded="true"
        aria-controls="hits"
        aria-activedescendant={hits[active] && `hit-${active}`}
        placeholder="A workflow, or a run's id, idempotency key or trace id"
        value={text}
        onChange={({ target }) => {
          setText(target.value);
          setActive(0);
        }}
        onKeyDown={(event) => {
          if (!["Enter", "ArrowDown", "ArrowUp"].includes(event.key)) return;
          event.preventDefault();
          if (event.key === "Enter") open(hits[active]);
          else setActive((active + hits.length + (event.key === "ArrowDown" ? 1 : -1)) % (hits.length || 1));
        }}
      />
      <div id="hits" className="hits" role="listbox" aria-label="Results">
        {hits.map((hit, index) => (
          <button
            type="button"
            key={hit.href}
            id={`hit-${index}`}
            role="option"
            tabIndex={-1}
            aria-selected={index === active}
            onClick={() => open(hit)}
          >
            <Icon name={hit.icon} />
            <span className="clip grow">{hit.name}</span>
            <span className="muted">{hit.kind}</span>
          </button>
        ))}
      </div>
    </Dialog>
  );
}
