import { type Class, type Node, type Program, visitorKeys } from "oxc-parser";

export interface Binding {
  /** The declarator, function, class, enum or import that gives the first value. */
  source: Node | undefined;
  parameter: boolean;
  /** The right side of the last assignment seen. */
  assigned: Node | undefined;
  assignedIn: Block | undefined;
  writes: number;
  /** Something adds to it, as in `list.push(x)` or `table[key] = x`. */
  grows: boolean;
  /** The getters that webpack and rspack put on a module's exports: `runtime.d(exports, { name: () => value })`. */
  getters?: Node;
}

/** A region of source that may declare names. */
export interface Block {
  node: Node;
  parent: Block | undefined;
  isFunction: boolean;
  bindings: Map<string, Binding> | undefined;
}

export interface Scan {
  top: Block;
  /** Only blocks that declare something. */
  blocks: Map<Node, Block>;
  subclasses: Map<Class, Block>;
  /** Calls that look like `defineWorkflow(…)`, whatever a bundler named it. */
  definitions: Map<Node, Block>;
}

const GROWERS = new Set(["push", "unshift", "splice", "set", "add"]);

/** The one pass over a whole file: who declares and who assigns each name, and where workflows may be. */
export function scan(program: Program): Scan {
  const top = blockOf(program, undefined, true);
  const found: Scan = { top, blocks: new Map(), subclasses: new Map(), definitions: new Map() };
  const definers = new Set(["defineWorkflow"]);
  // Names are hoisted, so uses are resolved once every declaration is known.
  const writes: [Block, string, Node | undefined][] = [];
  const growths: [Block, string, getters?: Node][] = [];

  const declare = (block: Block, name: string, source?: Node, parameter = false) => {
    if (!block.bindings) {
      block.bindings = new Map();
      found.blocks.set(block.node, block);
    }
    if (block.bindings.has(name)) writes.push([block, name, undefined]);
    else {
      const binding = {
        source,
        parameter,
        assigned: undefined,
        assignedIn: undefined,
        writes: 0,
        grows: false,
      };
      block.bindings.set(name, binding);
    }
  };
  const write = (block: Block, target: Node, value?: Node) => {
    if (target.type === "Identifier") writes.push([block, target.name, value]);
    else if (target.type !== "MemberExpression")
      eachName(target, (name) => writes.push([block, name, undefined]));
    else if (target.object.type === "Identifier") growths.push([block, target.object.name]);
  };

  // A stack of our own: minified expressions nest deeper than the call stack allows.
  const nodes: Node[] = [program];
  const homes: Block[] = [top];
  const push = (child: Node | null | undefined, block: Block) => {
    if (!child || child.type === "Identifier" || child.type === "Literal") return;
    nodes.push(child);
    homes.push(block);
  };
  for (let node = nodes.pop(); node; node = nodes.pop()) {
    let block = homes.pop() ?? top;
    switch (node.type) {
      case "FunctionDeclaration":
      case "FunctionExpression":
      case "ArrowFunctionExpression": {
        if (node.type === "FunctionDeclaration" && node.id) declare(block, node.id.name, node);
        const inner = blockOf(node, block, true);
        for (const parameter of node.params)
          eachName(parameter, (name) => declare(inner, name, undefined, true));
        block = inner;
        break;
      }
      case "ClassDeclaration":
      case "ClassExpression":
        if (node.type === "ClassDeclaration" && node.id) declare(block, node.id.name, node);
        if (node.superClass) found.subclasses.set(node, block);
        break;
      case "TSEnumDeclaration":
        declare(block, node.id.name, node);
        break;
      case "VariableDeclaration": {
        let home = block;
        while (node.kind === "var" && !home.isFunction && home.parent) home = home.parent;
        for (const declarator of node.declarations) {
          eachName(declarator.id, (name) => declare(home, name, declarator));
        }
        break;
      }
      case "ImportDeclaration":
        for (const specifier of node.specifiers) {
          declare(block, specifier.local.name, node);
          if (specifier.type === "ImportSpecifier" && keyName(specifier.imported) === "defineWorkflow") {
            definers.add(specifier.local.name);
          }
        }
        continue;
      case "CatchClause": {
        const inner = blockOf(node, block, false);
        if (node.param) eachName(node.param, (name) => declare(inner, name));
        block = inner;
        break;
      }
      case "ForInStatement":
      case "ForOfStatement":
        if (node.left.type !== "VariableDeclaration") write(block, node.left);
        block = blockOf(node, block, false);
        break;
      case "BlockStatement":
      case "ForStatement":
      case "SwitchStatement":
      case "StaticBlock":
      case "TSModuleBlock":
        block = blockOf(node, block, false);
        break;
      case "AssignmentExpression":
        write(block, node.left, node.operator === "=" ? node.right : undefined);
        break;
      case "UpdateExpression":
        write(block, node.argument);
        break;
      case "CallExpression": {
        const { callee } = node;
        const name = keyName(callee.type === "MemberExpression" ? callee.property : callee) ?? "";
        if (definers.has(name) || isDefinition(node.arguments[0])) found.definitions.set(node, block);
        else if (
          callee.type === "MemberExpression" &&
          callee.object.type === "Identifier" &&
          GROWERS.has(name)
        ) {
          growths.push([block, callee.object.name]);
        } else if (name === "d" && callee.type === "MemberExpression") {
          const [exports, getters] = node.arguments;
          if (exports?.type === "Identifier" && getters?.type === "ObjectExpression")
            growths.push([block, exports.name, getters]);
        }
        break;
      }
    }
    const keys = visitorKeys[node.type] ?? [];

    for (let k = keys.length - 1; k >= 0; k--) {
      const child = (node as unknown as Record<string, Node | Node[] | null>)[keys[k] as string];
      if (Array.isArray(child)) for (let i = child.length - 1; i >= 0; i--) push(child[i], block);
      else push(child, block);
    }
  }

  for (const [block, name, value] of writes) {
    const binding = bindingOf(block, name);
    if (!binding) continue;
    binding.writes++;
    binding.assigned = value;
    binding.assignedIn = block;
  }
  for (const [block, name, getters] of growths) {
    const binding = bindingOf(block, name);
    if (!binding) continue;
    binding.grows = true;
    if (getters) binding.getters = getters;
  }
  return found;
}

function blockOf(node: Node, parent: Block | undefined, isFunction: boolean): Block {
  return { node, parent, isFunction, bindings: undefined };
}

function bindingOf(from: Block, name: string): Binding | undefined {
  for (let block: Block | undefined = from; block; block = block.parent) {
    const binding = block.bindings?.get(name);
    if (binding) return binding;
  }
  return undefined;
}

function isDefinition(argument: Node | undefined): boolean {
  if (argument?.type !== "ObjectExpression") return false;
  const has = (key: string) =>
    argument.properties.some((p) => p.type === "Property" && keyName(p.key) === key);
  return has("meta") && has("run");
}

/** The name that a key spells out, as in `a.name`, `{ "name": … }` or `this.#name`. */
export function keyName(key: Node): string | undefined {
  if (key.type === "Identifier") return key.name;
  if (key.type === "PrivateIdentifier") return `#${key.name}`;
  return key.type === "Literal" ? String(key.value) : undefined;
}

/** Calls `use` with each variable that a pattern binds. */
export function eachName(pattern: Node | null, use: (name: string) => void): void {
  switch (pattern?.type) {
    case "Identifier":
      use(pattern.name);
      break;
    case "ObjectPattern":
      for (const part of pattern.properties) eachName(part.type === "Property" ? part.value : part, use);
      break;
    case "ArrayPattern":
      for (const part of pattern.elements) eachName(part, use);
      break;
    case "AssignmentPattern":
      eachName(pattern.left, use);
      break;
    case "RestElement":
      eachName(pattern.argument, use);
      break;
    case "TSParameterProperty":
      eachName(pattern.parameter, use);
      break;
  }
}
