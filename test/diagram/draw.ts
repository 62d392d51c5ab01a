import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { allNodes, diagram, isOperation } from "stepwell/diagram";
import { afterAll } from "vitest";

const base = mkdtempSync(join(tmpdir(), "stepwell-diagram-"));
afterAll(() => rmSync(base, { recursive: true }));

/** Writes files into a new folder, and gives its path. */
export function folderOf(files) {
  const root = mkdtempSync(join(base, "case-"));
  for (const [name, text] of Object.entries(files)) {
    mkdirSync(dirname(join(root, name)), { recursive: true });
    writeFileSync(join(root, name), text);
  }
  return root;
}

/** Draws the first of some files. */
export function drawFiles(files) {
  const root = folderOf(files);
  return diagram(join(root, Object.keys(files)[0]), { root });
}

/** A workflow whose body is `body`, which starts on line 2. `rest` follows it at the top level. */
export function native(body, rest = "") {
  return `import { defineWorkflow } from "stepwell"; export default defineWorkflow({ meta: { name: "w" }, async run(wf, input) {
${body}
} });
${rest}`;
}

export function entrypoint(body, members = "", rest = "") {
  return `import { WorkflowEntrypoint } from "cloudflare:workers"; export class W extends WorkflowEntrypoint { async run(event, step) {
${body}
} ${members} }
${rest}`;
}

export async function draw(source, others = {}) {
  const { workflows, warnings } = await drawFiles({ "main.ts": source, ...others });
  return { ...workflows[0], warnings };
}

export function stepNames(graph) {
  return allNodes(graph)
    .filter(isOperation)
    .map((node) => node.name);
}

/** The graph's structure on one line. `~` marks a node that is not awaited at once. */
export function outline(graph, nodes = graph.nodes) {
  const inner = (list) => `[${outline(graph, list)}]`;
  const one = (node) => {
    switch (node.type) {
      case "if":
      case "switch":
        return `${node.type}${node.branches.map((branch) => inner(branch.nodes)).join("")}`;
      case "try":
        return ["try", "catch", "finally"]
          .map((part) => (node[`${part}_block`] ? part + inner(node[`${part}_block`].nodes) : ""))
          .join("");
      case "function_call":
        return node.recursive
          ? `again(${node.name})`
          : `${node.name}()${inner(graph.functions[node.name].nodes)}`;
      case "parallel":
        return node.kind + inner(node.nodes);
      case "break":
        return [node.ending ?? node.kind, node.label].filter(Boolean).join(":");
      default:
        return (node.name ?? node.type) + (node.nodes?.length ? inner(node.nodes) : "");
    }
  };
  return nodes.map((node) => (node.concurrent ? "~" : "") + one(node)).join(" ");
}
