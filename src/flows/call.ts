// One try of a step as an HTTP request.
import type { Attempt } from "../engine/driving/attempt.ts";
import type { Host } from "../engine/workflow.ts";
import { traceparentOf } from "../kernel/spans.ts";
import { MAX_NOTE_BYTES } from "../values/limits.ts";
import { MAX_LOG_LINES_A_TRY } from "./limits.ts";
import type { Place } from "./place.ts";
import type { FlowCall, FlowRef } from "./types.ts";

export const VERSION_NOTE = "version";

/** Empty during a step, since a flow is not a person. */
const VISITOR_HEADERS = [
  "x-wirl-user-id",
  "x-wirl-user-email",
  "x-wirl-user-name",
  "x-wirl-user-role",
] as const;

/** Text that is not plain ASCII goes percent-encoded. */
export const headerText = (text: string) => (/^[ -~]*$/.test(text) ? text : encodeURIComponent(text));

export const flowPath = (flow: string) => `/__wirl/flow/${flow}`;

export class Call implements FlowCall {
  readonly run: FlowRef;
  readonly path: string;
  readonly headers: Record<string, string>;
  readonly body: string;
  readonly id: string;
  private readonly host: Host;
  private readonly attempt: Attempt;
  private lines = 0;

  /** `reason` makes it the `failed` or `cancelled` call. */
  constructor(host: Host, attempt: Attempt, run: FlowRef, appId: string, place: Place, reason?: string) {
    const { start, generation } = host.state;
    const { n, step, state, event } = place;
    const { runId, flow, project } = run;
    const tries = place.tries + attempt.number;
    const key = `${runId}:${n}${reason === undefined ? "" : `:${step}`}`;
    const why = reason === undefined ? "" : `,"reason":${JSON.stringify(reason)}`;
    this.host = host;
    this.attempt = attempt;
    this.run = run;
    this.path = flowPath(flow);
    this.id = `${key}:${generation}:${tries}`;
    // The values are JSON already, and the names need no escaping.
    this.body = `{"run":"${runId}","step":"${step}","n":${n},"attempt":${tries},"input":${start.input},"state":${state},"event":${event}${why}}`;
    this.headers = {
      "content-type": "application/json",
      traceparent: traceparentOf(host.state, attempt.plan.step.op),
      "x-wirl-app-id": headerText(appId),
      "x-wirl-org": headerText(project),
      "x-wirl-flow": flow,
      "x-wirl-run": runId,
      "x-wirl-step": step,
      "x-wirl-attempt": String(tries),
      "x-wirl-idempotency-key": `${headerText(appId)}:${key}`,
    };
    for (const name of VISITOR_HEADERS) this.headers[name] = "";
  }

  get signal(): AbortSignal {
    return this.attempt.signal;
  }

  onAbort(listener: () => void): void {
    void this.attempt.until(() => {}).then(listener);
  }

  servedBy(version: string | number): void {
    const { plan, number } = this.attempt;
    const value = JSON.stringify(version);
    this.host.submit("noteAttempt", { op: plan.step.op, attempt: number, note: VERSION_NOTE, value });
  }

  log(line: string): void {
    const { plan, number, over } = this.attempt;
    if (over || ++this.lines > MAX_LOG_LINES_A_TRY + 1) return;
    const message =
      this.lines > MAX_LOG_LINES_A_TRY
        ? `This try printed more than ${MAX_LOG_LINES_A_TRY} lines, and the rest were not kept.`
        : line.slice(0, MAX_NOTE_BYTES);
    this.host.submit("note", { kind: "log", message, op: plan.step.op, attempt: number });
  }
}
