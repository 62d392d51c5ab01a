import { type GraphNode, HOLE, type WorkflowGraph } from "./graph.ts";
import { isOperation, listsOf } from "./walk.ts";

export interface ExecutedOperation {
  id: string | number;
  kind: "step" | "sleep" | "wait" | "child" | "group";
  name: string;
  /** The id of the enclosing step or group. */
  parent?: string | number | null | undefined;
  /** For a rollback: the id of the step that it undoes, whose node it shares. */
  undoes?: string | number | undefined;
}

const KINDS: Partial<Record<GraphNode["type"], ExecutedOperation["kind"]>> = {
  step_do: "step",
  task: "step",
  agent_turn: "step",
  step_sleep: "sleep",
  step_sleep_until: "sleep",
  step_wait_for_event: "wait",
  approval: "wait",
  child: "child",
  group: "group",
};

/** A node and the way down to it. */
interface Place {
  node: GraphNode;
  up: Place | undefined;
  depth: number;
  /** Which of its parent's lists it is in. */
  list: number;
  /** How many operations come before it in the source. */
  order: number;
}

/** The nodes that operations with one parent can have come from. */
interface Region {
  byName: Map<string, Place[]>;
  patterns: Place[];
  unknowns: Place[];
}

interface Reading {
  place: Place;
  operation: ExecutedOperation;
  cost: number;
  before: Reading | undefined;
}

/** How many readings of a run are kept at once, and how many like-named nodes each may move to. */
const BEAM = 8;
const BACKWARDS = 1000;
const IMPOSSIBLE = 1e6;

/**
 * Maps the id of each operation, given in the order opened, to the id of its node. Among nodes of one
 * name it takes those that make the likeliest path through the whole run.
 */
export function matchOperations(
  graph: WorkflowGraph,
  operations: Iterable<ExecutedOperation>,
): Map<ExecutedOperation["id"], string> {
  const regions = regionsOf(graph);
  const children = new Map<ExecutedOperation["parent"], ExecutedOperation[]>();
  const rollbacks = new Map<ExecutedOperation["undoes"], ExecutedOperation[]>();
  for (const operation of operations) {
    if (operation.undoes !== undefined) append(rollbacks, operation.undoes, operation);
    else append(children, operation.parent ?? undefined, operation);
  }

  const matched = new Map<ExecutedOperation["id"], string>();
  const queue: [ExecutedOperation[] | undefined, GraphNode | undefined][] = [
    [children.get(undefined), undefined],
  ];
  for (const [siblings = [], owner] of queue) {
    const region = regions.get(owner);
    if (!region) continue;
    for (let reading = bestReading(siblings, region); reading; reading = reading.before) {
      const { operation, place } = reading;
      if (matched.has(operation.id)) continue;
      for (const { id } of [operation, ...(rollbacks.get(operation.id) ?? [])]) {
        matched.set(id, place.node.id);
        queue.push([children.get(id), place.node]);
      }
    }
  }
  return matched;
}

function append<K, V>(lists: Map<K, V[]>, key: K, value: V): void {
  const list = lists.get(key);
  if (list) list.push(value);
  else lists.set(key, [value]);
}

function regionsOf(graph: WorkflowGraph): Map<GraphNode | undefined, Region> {
  const regions = new Map<GraphNode | undefined, Region>();
  const open = (owner?: GraphNode) => {
    const region: Region = { byName: new Map(), patterns: [], unknowns: [] };
    regions.set(owner, region);
    return region;
  };
  let order = 0;
  const visit = (
    nodes: GraphNode[],
    list: number,
    up: Place | undefined,
    region: Region,
    outer: Region[],
  ) => {
    for (const node of nodes) {
      const place = { node, up, depth: (up?.depth ?? 0) + 1, list, order };
      if (isOperation(node)) {
        order++;
        if (node.name.includes(HOLE)) region.patterns.push(place);
        else append(region.byName, node.name, place);
        // An agent's questions and requests for permission are waits inside its turn.
        if (node.type === "agent_turn") open(node).unknowns.push(place);
      } else if (node.type === "unknown" && node.open) {
        region.unknowns.push(place);
        // Whatever unreadable code nests in its own steps belongs to it too.
        open(node).unknowns.push(place);
      } else if (node.type === "function_call" && node.recursive) {
        // Recursion from inside a step or a group nests the outer nodes in it.
        recursions.push([region, outer]);
      }
      const nests = node.type === "step_do" || node.type === "group";
      const inner = nests ? open(node) : region;
      for (const [index, each] of listsOf(node, graph).entries()) {
        visit(each, index, place, inner, nests ? [region, ...outer] : outer);
      }
    }
  };
  const recursions: [Region, Region[]][] = [];
  visit(graph.nodes, 0, undefined, open(), []);
  for (const [region, outer] of new Map(recursions)) {
    for (const { byName, patterns, unknowns } of outer) {
      for (const [name, places] of byName) for (const place of places) append(region.byName, name, place);
      region.patterns.push(...patterns);
      region.unknowns.push(...unknowns);
    }
  }
  return regions;
}

function bestReading(operations: ExecutedOperation[], region: Region): Reading | undefined {
  let readings: Reading[] = [];
  for (const operation of operations) {
    const next = candidates(operation, region, readings[0]?.place.order ?? 0).map((place): Reading => {
      const fit = misfit(place.node, operation.name);
      let best: Reading = {
        place,
        operation,
        cost: readings[0] ? Infinity : place.order + fit,
        before: undefined,
      };
      for (const before of readings) {
        const cost = before.cost + moveCost(before.place, place) + fit;
        if (cost < best.cost) best = { place, operation, cost, before };
      }
      return best;
    });
    if (next.length > 0) readings = next.sort((a, b) => a.cost - b.cost).slice(0, BEAM);
  }
  return readings[0];
}

function candidates({ kind, name }: ExecutedOperation, region: Region, order: number): Place[] {
  const fitting = region.patterns.filter(({ node }) => isOperation(node) && fits(node.name, name));
  const places = [...(region.byName.get(name) ?? []), ...fitting].filter(
    ({ node }) => KINDS[node.type] === kind,
  );
  if (places.length === 0) return region.unknowns;
  if (places.length <= 4 * BEAM) return places;
  const ahead = places.findIndex((place) => place.order > order);
  const from = Math.max(BEAM, (ahead < 0 ? places.length : ahead) - BEAM);
  return [...places.slice(0, BEAM), ...places.slice(from, from + 3 * BEAM)];
}

/** Whether `name` is `pattern` with its holes filled. */
function fits(pattern: string, name: string): boolean {
  const [head = "", ...parts] = pattern.split(HOLE);
  const tail = parts.pop() ?? "";
  let from = head.length;
  if (!name.startsWith(head)) return false;
  for (const part of parts) {
    const found = name.indexOf(part, from);
    if (found < 0) return false;
    from = found + part.length;
  }
  return name.length - from >= tail.length && name.endsWith(tail);
}

/** The more of a name that holes must explain, the less likely the node. */
function misfit(node: GraphNode, name: string): number {
  if (!isOperation(node) || node.names?.includes(name)) return 0;
  const spelled = node.name.replaceAll(HOLE, "").length;
  return (4 * BACKWARDS * (name.length - spelled)) / Math.max(1, name.length);
}

function moveCost(from: Place, to: Place): number {
  let [a, b] = [from, to];
  while (a.depth > b.depth && a.up) a = a.up;
  while (b.depth > a.depth && b.up) b = b.up;
  while (a.up && b.up && a.up !== b.up) [a, b] = [a.up, b.up];
  const common = a.up?.node;
  const exclusive = a.list !== b.list && (common?.type === "if" || common?.type === "switch");
  const distance = to.order - from.order;
  const falls = common?.type === "switch" && common.branches[a.list]?.falls_through;
  if (distance > 0 && (!exclusive || falls)) return distance - 1;

  // Going back takes a loop, recursion, or work that was left running.
  for (let place: Place | undefined = to; place; place = place.up) {
    const { node } = place;
    const overlaps = from !== to && "concurrent" in node && node.concurrent && !isOperation(node);
    const repeats = place.depth < b.depth && ["loop", "group", "unknown"].includes(node.type);
    if (overlaps || repeats) return BACKWARDS + to.order - place.order + (from === to ? 1 : 0);
  }
  return IMPOSSIBLE;
}
