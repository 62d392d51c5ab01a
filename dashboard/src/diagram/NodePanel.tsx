import type { ReactNode } from "react";
import { type GraphNode, labelOf } from "../../../src/diagram/browser.ts";
import { navigate, to } from "../shell/router.tsx";
import { useShortcuts } from "../shell/shortcuts.ts";
import { IconButton } from "../ui/Button.tsx";
import { Section } from "../ui/Value.tsx";
import { DefinedStep } from "./DefinedStep.tsx";
import type { Drawing } from "./useDrawing.ts";

const close = () => navigate(to.here({ node: null, op: null }));

function Source({ node, drawing }: { node: GraphNode; drawing: Drawing }) {
  if (drawing.drawnFrom === "definition") {
    const id = node.type === "loop" ? node.label : "name" in node && node.name;
    return id ? <DefinedStep workflow={drawing.graph.name} version={drawing.version} id={id} /> : null;
  }
  if (!node.at) return null;
  const { file, line } = node.at;
  const kept = drawing.linesAt(node.at);
  const indent = kept[0]?.text.search(/\S/) ?? 0;
  // The statement ends before the first line that is not indented under it, and does not close it.
  const end = kept.findIndex(
    ({ text }, index) =>
      index > 0 && !/^(\s|[)\]}])/.test(text.slice(0, indent).trim() ? "" : text.slice(indent)),
  );
  const lines = end < 0 ? kept : kept.slice(0, end);
  return (
    <Section title="Source" aside={<code>{`${file}:${line}`}</code>}>
      {lines.length > 0 && (
        <pre className="code source">
          {lines.map((each) => (
            <span key={each.line} data-line={each.line} className={each.line === line ? "here" : undefined}>
              {each.text.slice(indent)}
            </span>
          ))}
        </pre>
      )}
    </Section>
  );
}

interface Props {
  kind: string;
  title: string;
  /** Both absent when the source is not known. */
  node?: GraphNode;
  drawing?: Drawing;
  children?: ReactNode;
}

export function NodePanel({ kind, title, node, drawing, children }: Props) {
  useShortcuts({ Escape: close });
  return (
    <section className="panel" aria-label="Step">
      <header className="panel-head">
        <div className="grow">
          <h2>{title || kind}</h2>
          <p className="muted">
            {[kind, node && drawing && labelOf(node).detail].filter(Boolean).join(" · ")}
          </p>
        </div>
        <IconButton icon="cross" label="Close the step" onClick={close} />
      </header>
      <div className="panel-body">
        {children}
        {node && drawing && <Source node={node} drawing={drawing} />}
      </div>
    </section>
  );
}
