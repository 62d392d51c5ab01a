import { formatMs } from "../../values/duration.ts";
import { type GraphNode, HOLE, type Setting, type StepConfig } from "../graph.ts";

/** The words for a node, shared by every renderer. */
export interface Label {
  /** What sort of node it is, such as "sleep". */
  kind: string;
  title: string;
  detail: string;
}

const MAX_LISTED_NAMES = 4;

/** Control characters could drive a terminal, reorder a line or break XML, so they are shown by code. */
export function printable(text: string): string {
  return text.replace(
    /[\p{Cc}\p{Surrogate}\p{Bidi_Control}\u2028\u2029\ufffe\uffff]/gu,
    (char) => `\\u${char.charCodeAt(0).toString(16).padStart(4, "0")}`,
  );
}

export function labelOf(node: GraphNode): Label {
  const [kind, title, ...details] = wordsOf(node);
  const show = (text: string) => printable(text.replaceAll(HOLE, "${…}"));
  return { kind, title: show(title), detail: show(details.filter(Boolean).join(" · ")) };
}

type Detail = string | false | undefined;

function wordsOf(node: GraphNode): [string, string, ...Detail[]] {
  const listed =
    "names" in node && node.names && node.names.length <= MAX_LISTED_NAMES && node.names.join(" | ");
  const name = listed || ("name" in node ? node.name : "");
  switch (node.type) {
    case "step_do":
      return ["step", name, ...configWords(node.config), node.rollback && "has rollback"];
    case "task":
      return ["task", name, node.task_type !== name && `type ${node.task_type}`, ...configWords(node.config)];
    case "step_sleep":
      return ["sleep", name, duration(node.duration)];
    case "step_sleep_until":
      return ["sleep", name, `until ${node.timestamp}`];
    case "step_wait_for_event":
      return ["wait", name, `event ${node.options?.event_type ?? "unknown"}`, timeout(node.options?.timeout)];
    case "approval":
      return ["approval", name, node.approvers && `by ${node.approvers.join(", ")}`, timeout(node.timeout)];
    case "child":
      return ["child", name, `workflow ${node.workflow}`, node.detached === true && "detached"];
    case "agent_turn":
      return ["agent", name, node.prompt !== "unknown" && excerpt(node.prompt), timeout(node.timeout)];
    case "group": {
      const title = name === "parallel" || name === "race" ? "" : name;
      const limit = node.concurrency !== undefined && `${node.concurrency} at a time`;
      const each = node.header && `each of ${node.header}`;
      return [node.kind === "race" ? "race" : "parallel", title, each, limit, timeout(node.timeout)];
    }
    case "parallel": {
      const earlier = node.awaits?.map((id) => id.slice(id.indexOf(":") + 1)).join(", ");
      const kind = node.nodes.length === 0 ? "await" : "parallel";
      return [
        kind,
        node.kind.replace("_", " "),
        earlier && `${node.nodes.length > 0 ? "with" : "of"} ${earlier}`,
      ];
    }
    case "loop":
      return ["loop", node.label ? `${node.label}: ${node.header}` : node.header];
    case "if":
      return ["if", node.branches[0]?.condition ?? ""];
    case "switch":
      return ["switch", node.discriminant];
    case "try":
      return ["try", ""];
    case "block":
      return [node.kind === "update" ? "then" : node.concurrent ? "async" : "block", node.label ?? ""];
    case "function_call":
      return [node.recursive ? "recurse" : "call", `${node.name.replace(/(?<=.)#\d+$/, "")}()`];
    case "break":
      return [node.ending?.replaceAll("_", " ") ?? node.kind, node.label ?? ""];
    case "continue":
      return ["continue", node.label ?? ""];
    case "throw":
      return ["throw", node.error.replace(/^new /, "")];
    case "unknown":
      return ["unknown", node.reason];
  }
}

function configWords({ retries, timeout: limit, effect }: StepConfig): Detail[] {
  const count = retries.limit === 1 ? "1 retry" : `${retries.limit === 0 ? "no" : retries.limit} retries`;
  return [count, timeout(limit), effect === "at-most-once" && "at most once"];
}

function duration(setting: Setting): string {
  return typeof setting === "number" ? formatMs(setting) : String(setting);
}

function timeout(setting: Setting | null | undefined): Detail {
  return setting ? `timeout ${duration(setting)}` : undefined;
}

function excerpt(prompt: Setting | undefined): Detail {
  const text = [
    ...String(prompt ?? "")
      .trim()
      .replace(/\s+/g, " "),
  ];
  return text.length > 0 && `“${text.slice(0, 40).join("")}${text.length > 40 ? "…" : ""}”`;
}

/** What leads to a branch of an `if` or a `switch`. */
export function branchLabel(node: GraphNode & { type: "if" | "switch" }, index: number): string {
  const condition = node.branches[index]?.condition;
  if (node.type === "switch") return condition ? `case ${printable(condition)}` : "default";
  return condition ? `${index > 0 ? "else " : ""}if ${printable(condition)}` : "else";
}
