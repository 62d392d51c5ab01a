// Calls on the step object.

import type { Node } from "oxc-parser";
import { CLOUDFLARE_WAIT_TIMEOUT } from "../../values/defaults.ts";
import type { GraphNode, GroupNode, OperationNode, StepDo } from "../graph.ts";
import { callValue } from "./calls.ts";
import { type Context, calleeText, hasSteps, positionOf, quote, warnIfUnstable } from "./context.ts";
import { drawUnknown, isHarmless } from "./escapes.ts";
import { bodyOf } from "./functions.ts";
import { repeated } from "./loops.ts";
import { setField } from "./members.ts";
import { configOf, field, settingOf, settings } from "./settings.ts";
import { launch, newThread, settle } from "./timeline.ts";
import {
  choicesOf,
  container,
  type Handle,
  holds,
  isNullish,
  itemOf,
  optionsOf,
  patternOf,
  type Reads,
  taintOf,
  UNDEFINED,
  UNKNOWN,
  type Value,
} from "./values.ts";

export function isOperationName(name: string): boolean {
  return /^(do|transaction|sleep|sleepUntil|waitForEvent|approval|child|task)$/.test(name);
}

export function callHandle(handle: Handle, args: Value[], at: Node, cx: Context, awaited: boolean): Value {
  const { path } = handle;
  const [first = UNDEFINED] = args;
  if (path === "stop") return { kind: "ending", ending: "stop" };
  if (path === "continueAsNew") return { kind: "ending", ending: "continue_as_new" };
  if (path === "agents.open") return { ...handle, path: "agent", agent: field(first, "key", cx) };
  if (isHarmless(path)) return UNKNOWN;

  const node = describe(handle, args, at, cx);
  if (!node) return drawUnknown(`${calleeText(at, cx)} is not a known kind of step`, at, cx);
  let result: Value = UNKNOWN;
  if (node.type === "step_wait_for_event") {
    const reads: Reads = new Map();
    cx.drawing.payloads.set(node, reads);
    result = eventOf(reads, cx);
  }
  if (isOperationName(path)) warnIfUnstable(node, "name", taintOf(first), cx);
  return launch(node, result, cx, awaited);
}

/** An event whose payload notes the fields that are read from it. */
export function eventOf(reads: Reads, cx: Context): Value {
  const event = container(cx.depth, undefined, true);
  setField(event, "payload", { kind: "unknown", reads });
  return event;
}

function describe(handle: Handle, args: Value[], at: Node, cx: Context): OperationNode | undefined {
  const [first = UNDEFINED, second = UNDEFINED, third = UNDEFINED, fourth = UNDEFINED] = args;
  const base = (name: Value) => {
    const names = name.kind === "constant" ? undefined : choicesOf(name);
    return {
      id: "",
      at: positionOf(at, cx),
      name: patternOf(name),
      ...(names && { names: [...new Set(names)] }),
    };
  };
  const setting = (value: Value) => settingOf(value) ?? "unknown";
  const or = (value: Value, fallback: Value | string): Value => {
    if (!isNullish(value)) return value;
    return typeof fallback === "string" ? { kind: "constant", value: fallback } : fallback;
  };

  switch (handle.path) {
    case "do":
      return { type: "step_do", ...base(first), ...readStep(handle, args.slice(1), at, cx) };
    case "transaction":
      return { type: "step_do", ...base(first), ...readStep(handle, args.slice(2), at, cx) };
    case "sleep":
      return { type: "step_sleep", ...base(first), duration: setting(second) };
    case "sleepUntil": {
      const written = "arguments" in at ? at.arguments[1] : undefined;
      const timestamp = second.kind === "constant" || !written ? String(setting(second)) : quote(written, cx);
      return { type: "step_sleep_until", ...base(first), timestamp };
    }
    case "waitForEvent": {
      const native = handle.dialect === "stepwell";
      const options = {
        event_type: setting(field(second, "type", cx)),
        timeout: settingOf(field(second, "timeout", cx)) ?? (native ? null : CLOUDFLARE_WAIT_TIMEOUT),
        ...(native && settings(second, ["key"], cx)),
      };
      return { type: "step_wait_for_event", ...base(first), options: isNullish(second) ? null : options };
    }
    case "approval": {
      const list = field(second, "approvers", cx);
      const approvers = isNullish(list) ? undefined : optionsOf(itemOf(list)).map(setting);
      return {
        type: "approval",
        ...base(first),
        ...(approvers && { approvers }),
        ...settings(second, ["timeout"], cx),
      };
    }
    case "child": {
      const name = second.kind === "definition" ? field(field(second, "meta", cx), "name", cx) : second;
      return {
        type: "child",
        ...base(first),
        workflow: setting(name),
        ...settings(fourth, ["detached"], cx),
      };
    }
    case "task": {
      const task_type = setting(field(second, "type", cx));
      return { type: "task", ...base(first), task_type, config: configOf(second, handle.dialect, cx) };
    }
    case "agent.run": {
      const agent = handle.agent ?? UNKNOWN;
      const name = base(or(field(first, "label", cx), agent));
      return {
        type: "agent_turn",
        ...name,
        agent: setting(agent),
        ...settings(first, ["prompt", "timeout"], cx),
      };
    }
    case "parallel": {
      const items = "arguments" in at ? at.arguments[0] : undefined;
      const [nodes] = repeated(cx, (inner) =>
        inner.out.push(...readCallback(second, [itemOf(first), UNKNOWN], at, inner)),
      );
      const node: GroupNode = {
        type: "group",
        ...base(or(field(third, "label", cx), "parallel")),
        kind: "each",
        ...(items && { header: quote(items, cx) }),
        ...settings(third, ["concurrency", "timeout"], cx),
        nodes,
      };
      warnIfUnstable(node, "path", taintOf(first), cx);
      return node;
    }
    case "race": {
      const branches = first.kind === "container" ? [...first.fields] : [];
      const nodes = branches.map(([label, branch]): GraphNode => {
        const inner = { ...cx, depth: cx.depth + 1 };
        return {
          type: "block",
          id: "",
          kind: "function",
          label,
          nodes: readCallback(anonymous(branch), [], at, inner),
        };
      });
      if (first.kind !== "container" || first.open)
        drawUnknown("branches that cannot be read", at, { ...cx, out: nodes });
      return {
        type: "group",
        ...base(or(field(second, "label", cx), "race")),
        kind: "race",
        ...settings(second, ["timeout"], cx),
        nodes,
      };
    }
    default:
      return undefined;
  }
}

/** A function written as a field is named after it, which would only repeat the field's name. */
function anonymous(value: Value): Value {
  const inline = value.kind === "closure" && value.node.type !== "FunctionDeclaration";
  return inline ? { ...value, inline } : value;
}

function readStep(
  handle: Handle,
  args: Value[],
  at: Node,
  cx: Context,
): Pick<StepDo, "config" | "nodes" | "rollback"> {
  const [first = UNDEFINED, second = UNDEFINED] = args;
  const isCode = (value: Value) => optionsOf(value).some((option) => option.kind === "closure");
  const configured =
    !isCode(first) &&
    !isNullish(second) &&
    !(first.kind !== "container" && isCode(field(second, "rollback", cx)));
  const [config = UNDEFINED, body = UNDEFINED, options = UNDEFINED] = configured
    ? args
    : [UNDEFINED, ...args];
  const inner = { ...cx, depth: cx.depth + 1, stepDepth: cx.stepDepth + 1, taint: undefined };
  const step = {
    config: configOf(config, handle.dialect, cx),
    nodes: readCallback(body, [UNKNOWN], at, inner),
  };
  const handler = field(options, "rollback", cx);
  if (isNullish(handler) || options.kind !== "container") return step;
  const rollback = {
    config: configOf(field(options, "rollbackConfig", cx), handle.dialect, cx),
    nodes: readCallback(anonymous(handler), [UNKNOWN], at, inner),
  };
  return { ...step, rollback };
}

/** The steps of a function that an operation runs. Its ranks are its own. */
function readCallback(callback: Value, args: Value[], at: Node, cx: Context): GraphNode[] {
  if (!holds(callback) && !args.some(holds)) return [];
  const inner: Context = { ...cx, out: [], thread: newThread(), inTry: false };
  settle(callValue(callback, UNDEFINED, args, at, inner, true), inner);
  return hasSteps(inner.out, cx.drawing) ? bodyOf(inner.out) : [];
}
