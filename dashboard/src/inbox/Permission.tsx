import type { Action } from "../../../src/agents/runtime.ts";
import { Code } from "../ui/Value.tsx";

const VERBS = { read: "read", edit: "edit", execute: "run a command", other: "use a tool" };

/** What an agent wants to do. Its own title comes with the command or paths, which are what is allowed. */
export function Permission({ action: { kind, title, command, paths = [], input } }: { action: Action }) {
  const particulars = [command ?? [], paths].flat();
  return (
    <>
      <p className="text">
        <span className="muted">To {VERBS[kind]}:</span> {title}
      </p>
      {particulars.length > 0 && <pre className="code">{particulars.join("\n")}</pre>}
      {input !== undefined && (
        <details open={command === undefined}>
          <summary>The tool's input</summary>
          <Code value={input} />
        </details>
      )}
    </>
  );
}
