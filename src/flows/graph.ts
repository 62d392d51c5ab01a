// A flow has no source to read, so its diagram is drawn from the steps that its runs took.
import type { Branch, GraphNode, StepConfig, WorkflowGraph } from "../diagram/graph.ts";
import { assignIds } from "../diagram/ids.ts";
import { isSettled, type JournalEvent } from "../kernel/events.ts";
import { decode } from "../values/codec.ts";
import { formatMs } from "../values/duration.ts";
import type { Answer } from "./answer.ts";
import { LADDER_MS } from "./limits.ts";
import { isClosing, isOperation } from "./place.ts";
import type { FlowSpec } from "./types.ts";

/** A flow that numbers its steps' names would otherwise draw thousands. */
const MAX_STEPS_DRAWN = 200;

function labelOf(answer: Answer): string {
  if (!("next" in answer)) return "done" in answer ? "done" : "fail" in answer ? "fail" : "retry";
  const { next, wait, sleep, until } = answer;
  return wait ? `${wait.event} → ${next}` : sleep || until ? `later → ${next}` : next;
}

/** By step, one answer of each kind that it has given. */
export class StepsTaken {
  readonly answers = new Map<string, Map<string, Answer>>();

  add(journal: JournalEvent[]): void {
    for (const event of journal) {
      if (!("name" in event) || !isOperation("step", event.op) || isClosing(event)) continue;
      const answers = this.answers.get(event.name) ?? new Map();
      this.answers.set(event.name, answers);
      if (!isSettled(event)) continue;
      const answer = "error" in event ? { fail: "" } : (decode(event.output) as Answer);
      if (!answers.has(labelOf(answer))) answers.set(labelOf(answer), answer);
    }
  }
}

export function drawFlow({ name, stepTimeoutMs, retries }: FlowSpec, taken: StepsTaken): WorkflowGraph {
  const config: StepConfig = {
    retries: { limit: retries, delay: formatMs(LADDER_MS[0] as number), backoff: "exponential" },
    timeout: formatMs(stepTimeoutMs),
  };
  const drawn = new Set<string>();
  /** The steps on the way to the one being drawn, and whether a later one has gone back to each. */
  const above = new Map<string, boolean>();
  const id = "";
  /** One of them is always taken, so the last is the `else`. */
  const choice = (ways: Branch[]): GraphNode[] => {
    const branches = ways.map((way, index) => (index < ways.length - 1 ? way : { ...way, condition: null }));
    return ways.length > 1 ? [{ type: "if", id, branches }] : (ways[0]?.nodes ?? []);
  };

  function follow(step: string, answer: Answer): GraphNode[] {
    if ("done" in answer) return [{ type: "break", id, kind: "return" }];
    if ("fail" in answer) return [{ type: "throw", id, error: "fail" }];
    if ("retry" in answer)
      return [{ type: "step_sleep", id, name: step, duration: answer.retry }, ...draw(step)];
    const { next, sleep, until, wait } = answer;
    if (sleep) return [{ type: "step_sleep", id, name: next, duration: sleep }, ...draw(next)];
    if (until) return [{ type: "step_sleep_until", id, name: next, timestamp: "unknown" }, ...draw(next)];
    if (!wait) return draw(next);
    const { event, timeout, otherwise } = wait;
    return [
      { type: "step_wait_for_event", id, name: event, options: { event_type: event, timeout } },
      ...choice([
        { condition: `${event} is sent`, nodes: draw(next) },
        { condition: null, nodes: draw(otherwise) },
      ]),
    ];
  }

  function draw(step: string): GraphNode[] {
    if (above.has(step)) above.set(step, true);
    // A step is drawn once, and other ways to it point there.
    if (drawn.has(step)) return [{ type: "continue", id, label: step }];
    if (drawn.size >= MAX_STEPS_DRAWN)
      return [{ type: "unknown", id, reason: `goes on at ${step}`, open: true, nodes: [] }];
    drawn.add(step);
    above.set(step, false);
    const branches = [...(taken.answers.get(step) ?? [])].map(([label, answer]) => ({
      condition: `answers ${label}`,
      nodes: follow(step, answer),
    }));
    const nodes: GraphNode[] = [{ type: "step_do", id, name: step, config, nodes: [] }, ...choice(branches)];
    const loops = above.get(step);
    above.delete(step);
    return loops ? [{ type: "loop", id, kind: "while", header: "true", label: step, nodes }] : nodes;
  }

  const graph: WorkflowGraph = {
    type: "start",
    id: `start:${name}`,
    name,
    nodes: draw("start"),
    functions: {},
  };
  assignIds(graph);
  return graph;
}
