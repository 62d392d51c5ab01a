import { readFileSync } from "node:fs";
import { dirname, relative, sep } from "node:path";
import type { ImportDeclaration, Node } from "oxc-parser";
import { ResolverFactory } from "oxc-resolver";
import type { Warning } from "../graph.ts";
import { type Context, newContext, positionOf } from "./context.ts";
import { evaluate } from "./expressions.ts";
import { glance } from "./functions.ts";
import { findMember } from "./members.ts";
import { Module } from "./module.ts";
import { type Block, eachName, keyName } from "./scopes.ts";
import { UNKNOWN, type Value } from "./values.ts";
import { readVariable, Scope } from "./variables.ts";

const SOURCE_FILE = /(?<!\.d)\.[cm]?[jt]sx?$/;
const NEVER_READ = /^(stepwell(\/|$)|cloudflare:|node:)/;
const BASE_FUEL = 300_000;

const RESOLUTION = {
  extensions: [".ts", ".tsx", ".mts", ".js", ".mjs", ".jsx", ".cts", ".cjs"],
  extensionAlias: { ".js": [".ts", ".tsx", ".js"], ".mjs": [".mts", ".mjs"], ".cjs": [".cts", ".cjs"] },
  conditionNames: ["import", "node", "workerd", "default"],
  mainFields: ["module", "main"],
};

type Export = (cx: Context) => Value;

/** The files that a drawing reaches. Each is parsed when something in it is first needed. */
export class Project {
  readonly warnings: Warning[] = [];
  /** Expressions left to read. It grows with the source, so that time does too, and no faster. */
  fuel = BASE_FUEL;
  /** Step-free code that was too long for a glance. */
  readonly tooLong = new Set<Node>();
  readonly idleScopes = new Map<Block, Scope>();
  readonly #root: string;
  readonly #scopes = new Map<string, Scope | undefined>();
  readonly #exports = new Map<Scope, Map<string, Export>>();
  #resolvers: ResolverFactory[] | undefined;

  /** Positions name files relative to `root`. */
  constructor(root: string) {
    this.#root = root;
  }

  add(path: string, text: string): Scope {
    const module = new Module(path, relative(this.#root, path).replaceAll(sep, "/"), text);
    const scope = new Scope(module, module.program);
    this.#scopes.set(path, scope);
    this.fuel += 2 * text.length;
    return scope;
  }

  /** The value of the local name that an import declares. */
  imported({ source, specifiers }: ImportDeclaration, local: string, cx: Context): Value {
    const namespace = this.required({ kind: "constant", value: source.value }, source, cx);
    const specifier = specifiers.find((one) => one.local.name === local);
    if (specifier?.type === "ImportNamespaceSpecifier") return namespace;
    const name = specifier?.type === "ImportSpecifier" ? keyName(specifier.imported) : "default";
    if (source.value === "cloudflare:workers" && name === "env")
      return { kind: "external", origin: "env", path: [] };
    return findMember(namespace, name ?? "", cx) ?? UNKNOWN;
  }

  /** The namespace of a module. That of an installed package stays unread until `open`. */
  required(specifier: Value, at: Node, cx: Context): Value {
    if (specifier.kind !== "constant") return UNKNOWN;
    const origin = String(specifier.value);
    const file = NEVER_READ.test(origin) ? undefined : this.#resolve(cx.scope.module.path, origin);
    const isPackage = file?.includes(`${sep}node_modules${sep}`) && !origin.startsWith(".");
    const scope = file && !isPackage ? this.#load(file, at, cx) : undefined;
    return scope ? { kind: "namespace", scope } : { kind: "external", origin, path: [], file };
  }

  /** Reads the package behind a value, if there is one and it is an ES module. */
  open(value: Value, cx: Context): Value {
    if (value.kind !== "external" || !value.file) return value;
    const scope = this.#load(value.file, undefined, cx);
    let opened: Value | undefined = scope && { kind: "namespace", scope };
    for (const name of value.path) opened &&= findMember(opened, name, cx);
    return opened?.kind === "closure" || opened?.kind === "class" ? opened : value;
  }

  exported(scope: Scope, name: string, cx: Context): Value | undefined {
    return this.exportsOf(scope, cx).get(name)?.(cx);
  }

  exportsOf(scope: Scope, from: Context): Map<string, Export> {
    const known = this.#exports.get(scope);
    if (known) return known;
    const exports = new Map<string, Export>();
    this.#exports.set(scope, exports);
    const add = (name: string | undefined, read: Export) => {
      let value: Value | undefined;
      exports.set(name ?? "", ({ drawing }) => {
        if (value) return value;
        // What a cycle of re-exports sees.
        value = UNKNOWN;
        value = read(newContext(drawing, scope));
        return value;
      });
    };
    const local = (name: string, as = name) => add(as, (cx) => readVariable(name, cx));

    for (const node of scope.module.program.body) {
      if (node.type === "ExportDefaultDeclaration") {
        const { declaration } = node;
        if (/Declaration$/.test(declaration.type) && "id" in declaration && declaration.id) {
          local(declaration.id.name, "default");
        } else add("default", (cx) => glance(declaration, cx, (inner) => evaluate(declaration, inner)));
      }
      if (node.type !== "ExportNamedDeclaration" && node.type !== "ExportAllDeclaration") continue;
      if (node.exportKind === "type") continue;
      const { source } = node;
      const other =
        source && ((cx: Context) => this.required({ kind: "constant", value: source.value }, source, cx));
      if (node.type === "ExportNamedDeclaration") {
        const { declaration } = node;
        if (declaration?.type === "VariableDeclaration") {
          for (const { id } of declaration.declarations) eachName(id, local);
        } else if (declaration && "id" in declaration) eachName(declaration.id, local);
        for (const specifier of node.specifiers) {
          const [name = "", as] = [keyName(specifier.local), keyName(specifier.exported)];
          if (other) add(as, (cx) => findMember(other(cx), name, cx) ?? UNKNOWN);
          else local(name, as);
        }
      } else if (other && node.exported) add(keyName(node.exported), other);
      else {
        const namespace = other?.(newContext(from.drawing, scope));
        if (namespace?.kind !== "namespace") continue;
        for (const [name, read] of this.exportsOf(namespace.scope, from)) {
          if (name !== "default" && !exports.has(name)) exports.set(name, read);
        }
      }
    }
    return exports;
  }

  #resolve(from: string, specifier: string): string | undefined {
    // A tsconfig that extends a package which is not installed fails every lookup, so one does without.
    this.#resolvers ??= [
      new ResolverFactory({ ...RESOLUTION, tsconfig: "auto" }),
      new ResolverFactory(RESOLUTION),
    ];
    const [configured, plain] = this.#resolvers;
    const path =
      configured?.resolveFileSync(from, specifier).path ?? plain?.sync(dirname(from), specifier).path;
    return path && SOURCE_FILE.test(path) ? path : undefined;
  }

  #load(path: string, at: Node | undefined, cx: Context): Scope | undefined {
    if (this.#scopes.has(path)) return this.#scopes.get(path);
    this.#scopes.set(path, undefined);
    try {
      return this.add(path, readSource(path));
    } catch (error) {
      const message = `This import cannot be read, so its steps are not drawn: ${(error as Error).message}`;
      if (at) this.warnings.push({ code: "unreadable_import", ...positionOf(at, cx), message });
      return undefined;
    }
  }
}

export function readSource(path: string): string {
  return new TextDecoder().decode(readFileSync(path));
}
