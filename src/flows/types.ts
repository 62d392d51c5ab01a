// The seam between the flow driver and whatever answers its calls.

/** A checked entry of a manifest's `flows`. */
export interface FlowSpec {
  name: string;
  stepTimeoutMs: number;
  retries: number;
}

export interface FlowQuotas {
  stepsAtOnce?: number;
  /** Counted from 00:00 UTC. Past it, runs pause. */
  stepsADay?: number;
  unfinishedRuns?: number;
}

/** Runs of one project whose pools have the same name share the quotas. */
export interface Pool extends FlowQuotas {
  /** Names them in messages too, as in "the live runs of refunds". */
  name: string;
}

/** Runs with keys of their own: an app's live runs, or one preview's. */
export interface FlowScope {
  project: string;
  /** No slash. It goes before the names of its flows and its keys. */
  name: string;
}

/** A run, as its endpoint needs to know it. */
export interface FlowRef {
  project: string;
  scope?: string;
  flow: string;
  runId: string;
  /** What the run was started with, for one that stays on a build. */
  build?: string;
}

/** Who answers a run's next call. */
export interface FlowTarget {
  spec: FlowSpec;
  appId: string;
  /** Its `stepsADay` is read afresh for each try. */
  pool?: Pool;
}

/** No code answers the run any more. It ends, with no `failed` or `cancelled` call. */
export interface Gone {
  /** Why, as a sentence. */
  gone: string;
  /** End it as cancelled instead of failed. */
  cancel?: boolean;
}

export interface FlowCall {
  run: FlowRef;
  /** `/__wirl/flow/<name>` */
  path: string;
  /** Made for this call, so a sender may add to them. */
  headers: Record<string, string>;
  body: string;
  /** Unique to this try. */
  id: string;
  /** Aborts when the try runs out of time or is cancelled. A sender sets no timeout of its own. */
  readonly signal: AbortSignal;
  /** As listening to `signal`, which costs more to make. */
  onAbort(listener: () => void): void;
  /** Records the version of the app that takes this try. */
  servedBy(version: string | number): void;
  /** Records a line that the step printed. */
  log(line: string): void;
}

export interface FlowReply {
  status: number;
  retryAfter?: string;
  /** The headers `Stepwell-Usage` and `Stepwell-Sensitive`. */
  usage?: string;
  sensitive?: string;
  /** A sender stops reading once it has more than `MAX_ANSWER_BYTES`. */
  body: Uint8Array;
}

export type FlowNotice =
  | { kind: "paused"; run: FlowRef; pool: string; stepsADay: number; until: Date }
  | { kind: "failed"; run: FlowRef };

export interface FlowEndpoint {
  /** Asked before each call, so that a deploy between two steps takes effect. If it throws, it is asked again. */
  find(run: FlowRef): FlowTarget | Gone | Promise<FlowTarget | Gone>;
  /** Rejecting is a blip. It must settle once the call is aborted, or what comes next is held up for 90 s. */
  send(call: FlowCall): Promise<FlowReply | Gone>;
  /** At most once a day: `paused` for each pool, and `failed` for each flow that is not a preview's. */
  notify?(notice: FlowNotice): unknown;
}
