// Decides whether a graph allows a run, by following every path that fits what was observed.

import { allNodes, isOperation } from "stepwell/diagram";

/**
 * `trace` lists operations as they were opened: `{ id, parent, node, name, opened, ended, failed }`, where
 * `opened` and `ended` are on one clock. A name that starts with `?` may outlive its race, and what follows
 * `@` in a name is its round of a `map`.
 */
export function allows(graph, trace) {
  const subtrees = new Map(allNodes(graph).map((node) => [node.id, allNodes({ ...graph, nodes: [node] })]));
  const idsIn = (nodes) => new Set(nodes.flatMap(({ id }) => subtrees.get(id)).map(({ id }) => id));
  const within = (nodes, ops) => {
    const ids = idsIn(nodes);
    return ops.filter((op) => ids.has(op.node));
  };
  const mayOpen = (ops, at) =>
    ops.slice(0, at).every((op) => op.name[0] === "?" || op.ended < ops[at].opened);

  // An outcome is `[position, how]`: the next operation to explain, and "on" or the jump being made.
  const distinct = (outcomes) => [...new Map(outcomes.map((one) => [one.join(), one])).values()];
  const then = (outcomes, next) =>
    distinct(outcomes.flatMap(([at, how]) => (how === "on" ? next(at) : [[at, how]])));
  const absorb = (outcomes, ...jumps) => outcomes.map(([at, how]) => [at, jumps.includes(how) ? "on" : how]);
  const explains = (nodes, ops) => sequence(nodes, ops, 0).some(([at]) => at === ops.length);
  const inRounds = (nodes, ops) =>
    [...new Set(ops.map(roundOf))].every((round) =>
      explains(
        nodes,
        ops.filter((op) => roundOf(op) === round),
      ),
    );

  function sequence(nodes, ops, at) {
    const [node, ...rest] = nodes;
    if (!node) return [[at, "on"]];
    if (!node.concurrent && !(node.type === "loop" && node.nodes.every((inner) => inner.concurrent))) {
      return then(one(node, ops, at), (next) => sequence(rest, ops, next));
    }
    // It may overlap the siblings that start before it resolves, and no others.
    const overlapping = (other) => subtrees.get(other.id).some((n) => n.starts < (node.resolves ?? Infinity));
    const count = rest.findLastIndex(overlapping) + 1;
    const together = sideBySide([[node], rest.slice(0, count)], ops, at);
    return then(together, (next) => sequence(rest.slice(count), ops, next));
  }

  /** Every stretch from `at` that is some shuffle of the lanes. */
  function sideBySide(lanes, ops, at) {
    if (ops[at] && within(lanes.flat(), [ops[at]]).length > 0 && !mayOpen(ops, at)) return [];
    const ids = idsIn(lanes.flat());
    const outcomes = [];
    for (let end = at; end === at || ids.has(ops[end - 1]?.node); end++) {
      if (lanes.every((lane) => laneExplains(lane, within(lane, ops.slice(at, end)))))
        outcomes.push([end, "on"]);
    }
    return outcomes;
  }

  function laneExplains(lane, ops) {
    const [node] = lane;
    if (lane.length !== 1) return explains(lane, ops);
    const awaited = (inner) => ({ ...inner, concurrent: false });
    if (node.type !== "loop") return explains([awaited(node)], ops);
    const overlaps =
      (node.concurrent && node.kind === "callback") || node.nodes.every((inner) => inner.concurrent);
    return overlaps
      ? inRounds(
          node.nodes.map((inner) => (node.concurrent ? inner : awaited(inner))),
          ops,
        )
      : explains(lane, ops);
  }

  function one(node, ops, at) {
    if (isOperation(node)) {
      const op = ops[at];
      if (op?.node !== node.id || !mayOpen(ops, at)) return [];
      const inner = trace.filter(({ parent }) => parent === op.id);
      const fits = (node.type === "group" ? inRounds : explains)(node.nodes ?? [], inner);
      return fits ? [[at + 1, op.failed ? "throw" : "on"]] : [];
    }
    switch (node.type) {
      case "break":
        return [[at, node.kind + (node.label ?? "")]];
      case "continue":
        return [[at, `continue${node.label ?? ""}`]];
      case "throw":
        return [[at, "throw"]];
      case "block":
        return absorb(
          sequence(node.nodes, ops, at),
          node.kind === "function" ? "return" : `break${node.label}`,
        );
      case "function_call":
        return absorb(sequence(graph.functions[node.name].nodes, ops, at), "return");
      case "parallel":
        return sideBySide(
          node.nodes.map((branch) => [branch]),
          ops,
          at,
        );
      case "if":
      case "switch": {
        const from = (index, start) => {
          const outcomes = sequence(node.branches[index].nodes, ops, start);
          return node.branches[index].falls_through
            ? then(outcomes, (next) => from(index + 1, next))
            : outcomes;
        };
        const outcomes = node.branches.flatMap((_, index) => from(index, at));
        if (node.branches.every((branch) => branch.condition)) outcomes.push([at, "on"]);
        return node.type === "if" ? outcomes : absorb(outcomes, "break");
      }
      case "try": {
        const run = (block, start) => sequence(block?.nodes ?? [], ops, start);
        return run(node.try_block, at)
          .flatMap(([end, how]) =>
            how === "throw" && node.catch_block ? run(node.catch_block, end) : [[end, how]],
          )
          .flatMap(([end, how]) => then(run(node.finally_block, end), (last) => [[last, how]]));
      }
      case "loop":
        return loop(node, ops, at);
      default:
        throw new Error(`Unexpected ${node.type} node: ${node.reason}`);
    }
  }

  function loop(node, ops, at) {
    const update = node.nodes.filter((inner) => inner.kind === "update");
    const body = node.nodes.filter((inner) => inner.kind !== "update");
    const starts = new Set([at]);
    const outcomes = [];
    for (const start of starts) {
      if (node.kind !== "do_while") outcomes.push([start, "on"]);
      const round = absorb(sequence(body, ops, start), "continue", `continue${node.label}`);
      for (const [end, how] of then(round, (next) => sequence(update, ops, next))) {
        if (how === "on") starts.add(end);
        outcomes.push([end, how]);
      }
    }
    return distinct(absorb(outcomes, "break", `break${node.label}`));
  }

  return explains(
    graph.nodes,
    trace.filter(({ parent }) => parent === undefined),
  );
}

function roundOf({ name }) {
  return name.split("@")[1];
}
