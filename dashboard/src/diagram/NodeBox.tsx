import type { Box } from "../../../src/diagram/browser.ts";
import { outcomeOf } from "../run/history.ts";
import { Link, to } from "../shell/router.tsx";
import { number, plural } from "../ui/format.ts";
import { StatusMark, toneOf } from "../ui/Status.tsx";
import { Countdown } from "../ui/Time.tsx";
import type { NodeState } from "./live.ts";

function Tally({ state: { operations, leading, rounds } }: { state: NodeState }) {
  const own = operations.filter(({ undoes }) => !undoes);
  const done = own.filter(({ closed }) => closed).length;
  const attempt = leading?.attempts.at(-1)?.number ?? 1;
  const counts = [
    rounds && plural(rounds, "round"),
    own.length > 1 && (done < own.length ? `${number(done)} of ${number(own.length)}` : `×${number(done)}`),
    leading?.status === "retrying" ? `attempt ${attempt + 1}` : attempt > 1 && `attempt ${attempt}`,
    leading && outcomeOf(leading),
    leading?.status === "waiting" && leading.dueAt && "expires",
  ].filter(Boolean);
  const dueAt = leading?.kind === "group" ? undefined : leading?.dueAt;
  if (counts.length === 0 && !dueAt) return null;
  return (
    <span className="node-tally">
      {counts.join(" · ")} {dueAt && <Countdown until={dueAt} />}
    </span>
  );
}

interface Props {
  box: Box;
  /** Absent outside a run, and null for a node that the run has not reached. */
  state?: NodeState | null;
  selected: boolean;
  /** Leaves out the settings, which a sketch does not know. */
  bare: boolean;
  /** Whether the run went down the branch that it is in. */
  way?: "taken" | "skipped";
}

export function NodeBox({ box, state, selected, bare, way }: Props) {
  const { shape, id, label, x: left, y: top, width, height } = box;
  const status = state?.leading?.status;
  const detail = bare ? "" : label.detail;
  const content = (
    <>
      {status && <StatusMark of={status} />}
      <span className="node-words">
        {shape === "card" && <strong>{label.title}</strong>}
        <span>
          <span className="node-kind">{label.kind}</span> {shape !== "card" && label.title}
          {detail && ` · ${detail}`}
        </span>
      </span>
      {shape === "caption" && way && <span className="unseen"> ({way})</span>}
      {state && <Tally state={state} />}
    </>
  );
  const opens = id !== "" && (shape === "card" || shape === "frame");
  const reach = opens && state === null ? "unreached" : "";
  return (
    <div
      className={`node node-${shape} ${status ? toneOf(status) : ""} ${reach} ${way ?? ""}`}
      style={{ left, top, width, height }}
      data-kind={label.kind}
      data-status={status}
      title={bare ? label.title : box.tooltip}
    >
      {opens ? (
        <Link
          className="node-face"
          href={to.here({ node: id, op: null })}
          aria-current={selected || undefined}
        >
          {content}
        </Link>
      ) : (
        <span className="node-face">{content}</span>
      )}
    </div>
  );
}
