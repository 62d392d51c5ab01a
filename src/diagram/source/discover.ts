import type { Node } from "oxc-parser";
import type { Diagram, WorkflowGraph } from "../graph.ts";
import { callValue } from "./calls.ts";
import { classMember, construct } from "./classes.ts";
import { type Context, Drawing, hasSteps, newContext, positionOf } from "./context.ts";
import { evaluate } from "./expressions.ts";
import { finish } from "./finish.ts";
import { bodyOf, glance } from "./functions.ts";
import { findMember, setField } from "./members.ts";
import { eventOf } from "./operations.ts";
import { Project } from "./project.ts";
import { field } from "./settings.ts";
import {
  type ClassValue,
  type Dialect,
  patternOf,
  type Reads,
  shapeOf,
  UNKNOWN,
  type Value,
} from "./values.ts";
import { type Scope, scopeAt } from "./variables.ts";

type Source = ClassValue | Extract<Value, { kind: "definition" }>;

/** Draws each workflow that a file defines or exports. Positions name files relative to `root`. */
export function drawSource(path: string, text: string, root: string): Diagram {
  const project = new Project(root);
  const top = project.add(path, text);
  const { warnings } = project;
  const workflows = [...findSources(top, newContext(new Drawing(project), top))].flatMap(([source, name]) => {
    const drawing = new Drawing(project);
    const cx = newContext(drawing, source.scope);
    const graph = source.kind === "class" ? drawClass(source, name, cx) : drawDefinition(source, cx);
    if (graph) warnings.push(...finish(graph, drawing));
    return graph ?? [];
  });
  const distinct = new Map(warnings.map((w) => [`${w.file}:${w.line}:${w.column}:${w.code}`, w]));
  return { workflows, warnings: [...distinct.values()] };
}

/** Possible workflows, each with the name that it is exported under. */
function findSources(top: Scope, cx: Context): Map<Source, string | undefined> {
  const sources = new Map<Source, string | undefined>();
  const seen = new Set<Node>();
  const add = (value: Value, name?: string) => {
    if (value.kind !== "class" && value.kind !== "definition") return;
    if (!sources.get(value)) sources.set(value, name);
    for (let link: Value | undefined = value; link?.kind === "class"; link = link.parent) seen.add(link.node);
    seen.add(value.node);
  };
  for (const [name, read] of cx.drawing.project.exportsOf(top, cx))
    add(read(cx), name === "default" ? undefined : name);

  const { subclasses, definitions } = top.module.scan;
  const rest = [...subclasses, ...definitions].flatMap(([node, block]) => {
    if (seen.has(node)) return [];
    return glance(node, { ...cx, scope: scopeAt(block, top, cx) }, (inner) => evaluate(node, inner));
  });
  // A class that is not exported and that another extends is only a base.
  for (const value of rest)
    if (value.kind === "class" && value.parent?.kind === "class") seen.add(value.parent.node);
  for (const value of rest) if ("node" in value && !seen.has(value.node)) add(value);

  const place = ({ scope, node }: Source) =>
    scope.module === top.module ? node.start : Number.MAX_SAFE_INTEGER;
  return new Map([...sources].sort(([a], [b]) => place(a) - place(b)));
}

function drawDefinition(source: Exclude<Source, ClassValue>, cx: Context): WorkflowGraph | undefined {
  const { spec, node } = source;
  const reads: Reads = new Map();
  const name = patternOf(field(field(spec, "meta", cx), "name", cx));
  drawRun(field(spec, "run", cx), spec, [stepObject("stepwell"), { kind: "unknown", reads }], node, cx);
  return graphOf({ name }, reads, node, cx);
}

function drawClass(made: ClassValue, exported: string | undefined, cx: Context): WorkflowGraph | undefined {
  const { node } = made;
  let base: Value | undefined = made;
  let hasRun = classMember(made, "run", false, cx) !== undefined;
  for (; base?.kind === "class"; base = base.parent) {
    hasRun ||= base.node.body.body.some(
      (part) => "key" in part && "name" in part.key && part.key.name === "run",
    );
  }
  const baseName = (base?.kind === "external" && base.path.at(-1)) || "";
  const certain = baseName === "WorkflowEntrypoint";
  if (node.abstract || !made.parent || (!certain && !hasRun)) return undefined;

  const env: Value = { kind: "external", origin: "env", path: [] };
  const self = construct(made, [UNKNOWN, env], node, { ...cx, out: [] });
  if (!self.fields.has("env")) setField(self, "env", env);
  const run = findMember(self, "run", cx);
  if (!run || (!certain && (run.kind !== "closure" || run.node.params.length !== 2))) return undefined;
  const reads: Reads = new Map();
  drawRun(run, self, [eventOf(reads, cx), stepObject("cloudflare")], node, cx);
  // Under a base class that is renamed or cannot be read, only real steps show that this is a workflow.
  if (!certain && !hasSteps(cx.out, cx.drawing, !baseName.includes("Workflow"))) return undefined;
  const name = exported ?? made.name ?? "default";
  return graphOf({ name, class_name: name }, reads, node, cx);
}

function stepObject(dialect: Dialect): Value {
  return { kind: "handle", dialect, path: "" };
}

function drawRun(run: Value, self: Value, args: Value[], at: Node, cx: Context): void {
  callValue(run.kind === "closure" ? { ...run, inline: true } : run, self, args, at, cx, true);
}

function graphOf(
  names: { name: string; class_name?: string },
  reads: Reads,
  node: Node,
  cx: Context,
): WorkflowGraph {
  const at = positionOf(node, cx);
  return {
    type: "start",
    id: "start",
    at,
    ...names,
    nodes: bodyOf(cx.out),
    functions: {},
    payload: shapeOf(reads),
  };
}
