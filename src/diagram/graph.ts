// The graph as it is stored and sent. Field names follow Cloudflare's graph API, hence snake_case.

/** Stands for the part of a name that only a run can know. */
export const HOLE = "${...}";

/** Lines and columns count from 1. */
export interface Position {
  file: string;
  line: number;
  column: number;
}

/** A setting as the source gives it, or `"unknown"` when it is computed while running. */
export type Setting = string | number | boolean;

/** The fields that the code reads from a payload. */
export type Shape = { type: "unknown" } | { type: "object"; fields: Record<string, Shape> };

export interface StepConfig {
  retries: { limit: Setting; delay: Setting; backoff: Setting; maxDelay?: Setting };
  timeout: Setting;
  effect?: Setting;
  sensitive?: Setting;
}

interface Base {
  /** Made of step names, so it survives reformatting, minifying and most edits elsewhere. */
  id: string;
  at?: Position;
}

/** Ranks appear only where work overlaps. */
export interface Timing {
  starts?: number;
  resolves?: number;
  /** The code goes on without waiting for this node. */
  concurrent?: true;
}

interface Named extends Base, Timing {
  name: string;
  /** What fills the holes in `name`, when the source lists the choices. */
  names?: string[];
}

export interface StepDo extends Named {
  type: "step_do";
  config: StepConfig;
  nodes: GraphNode[];
  rollback?: { config: StepConfig; nodes: GraphNode[] };
}

export interface StepSleep extends Named {
  type: "step_sleep";
  duration: Setting;
}

export interface StepSleepUntil extends Named {
  type: "step_sleep_until";
  timestamp: string;
}

export interface StepWaitForEvent extends Named {
  type: "step_wait_for_event";
  options: { event_type: Setting; timeout: Setting | null; key?: Setting } | null;
  payload?: Shape;
}

export interface ApprovalNode extends Named {
  type: "approval";
  approvers?: Setting[];
  timeout?: Setting;
}

export interface ChildNode extends Named {
  type: "child";
  workflow: Setting;
  detached?: Setting;
}

export interface TaskNode extends Named {
  type: "task";
  task_type: Setting;
  config: StepConfig;
}

export interface AgentTurn extends Named {
  type: "agent_turn";
  agent: Setting;
  prompt?: Setting;
  timeout?: Setting;
}

/** `each` runs `nodes` once an item, side by side. In `race` and `all`, each of `nodes` is a branch. */
export interface GroupNode extends Named {
  type: "group";
  kind: "each" | "race" | "all";
  header?: string;
  concurrency?: Setting;
  timeout?: Setting;
  nodes: GraphNode[];
}

/** The rounds of a `concurrent` loop of kind `callback` overlap one another too. */
export interface LoopNode extends Base, Timing {
  type: "loop";
  /** `callback` is `map`, `forEach` and the like. There and in `reduce`, `return` ends one round. */
  kind: "for" | "for_of" | "for_in" | "while" | "do_while" | "callback" | "reduce";
  header: string;
  label?: string;
  nodes: GraphNode[];
}

export interface ParallelNode extends Base, Timing {
  type: "parallel";
  kind: "all" | "any" | "all_settled" | "race";
  nodes: GraphNode[];
  /** Ids of entrants that were started further up, and are drawn there. */
  awaits?: string[];
}

export interface BlockNode extends Base, Timing {
  type: "block";
  /** `return` ends a `function` block. `continue` goes on at its loop's `update` block. */
  kind?: "function" | "update";
  label?: string;
  nodes: GraphNode[];
}

export interface TryNode extends Base {
  type: "try";
  try_block: BlockNode | null;
  catch_block: BlockNode | null;
  finally_block: BlockNode | null;
}

export interface Branch {
  /** Null for `else` and `default`. */
  condition: string | null;
  nodes: GraphNode[];
  falls_through?: true;
}

export interface IfNode extends Base {
  type: "if";
  branches: Branch[];
}

export interface SwitchNode extends Base {
  type: "switch";
  discriminant: string;
  label?: string;
  branches: Branch[];
}

export interface FunctionCall extends Base, Timing {
  type: "function_call";
  /** A key of the workflow's `functions`. */
  name: string;
  /** Goes back to a function that encloses this call. */
  recursive?: true;
}

export interface BreakNode extends Base {
  type: "break";
  kind: "break" | "return";
  label?: string;
  /** Set when what is returned ends the run in a special way. */
  ending?: "stop" | "continue_as_new";
}

export interface ContinueNode extends Base {
  type: "continue";
  label?: string;
}

export interface ThrowNode extends Base {
  type: "throw";
  error: string;
}

/** Code that cannot be read. It may run `nodes` any number of times and, if `open`, steps of its own. */
export interface UnknownNode extends Base, Timing {
  type: "unknown";
  reason: string;
  open: boolean;
  nodes: GraphNode[];
}

/** A node that leaves a record in a run's journal. */
export type OperationNode =
  | StepDo
  | StepSleep
  | StepSleepUntil
  | StepWaitForEvent
  | ApprovalNode
  | ChildNode
  | TaskNode
  | AgentTurn
  | GroupNode;

export type GraphNode =
  | OperationNode
  | LoopNode
  | ParallelNode
  | BlockNode
  | TryNode
  | IfNode
  | SwitchNode
  | FunctionCall
  | BreakNode
  | ContinueNode
  | ThrowNode
  | UnknownNode;

/** One call's view of a function: a wrapper called with two step names has two of these. */
export interface FunctionDef extends Base {
  type: "function_def";
  name: string;
  nodes: GraphNode[];
}

export interface WorkflowGraph extends Base {
  type: "start";
  name: string;
  class_name?: string;
  nodes: GraphNode[];
  functions: Record<string, FunctionDef>;
  payload?: Shape;
}

export interface Warning extends Position {
  code: "unstable_path" | "unstable_name" | "never_awaited" | "skipped_finally" | "unreadable_import";
  message: string;
}

export interface Diagram {
  workflows: WorkflowGraph[];
  warnings: Warning[];
}
