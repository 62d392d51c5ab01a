import type { Node } from "oxc-parser";
import { classMember } from "./classes.ts";
import { type Context, quote } from "./context.ts";
import { escapeValue } from "./escapes.ts";
import { callClosure } from "./functions.ts";
import { retract } from "./timeline.ts";
import {
  adopt,
  type Container,
  choicesOf,
  derived,
  either,
  exactItems,
  holds,
  isNullish,
  itemOf,
  optionsOf,
  UNDEFINED,
  UNKNOWN,
  type Value,
} from "./values.ts";
import { named, overwrite } from "./variables.ts";

export function readMember(object: Value, key: Value, at: Node, cx: Context): Value {
  if (object.kind === "either") {
    const present = object.options.filter((option) => !isNullish(option));
    return either(present.map((option) => readMember(option, key, at, cx)));
  }
  const names = choicesOf(key);
  if (!names) return anyMember(object, key, cx);
  return either(
    names.map((name) => {
      const found = findMember(object, name, cx) ?? (isPlain(object) ? UNDEFINED : UNKNOWN);
      return found.kind === "closure" && found.getter ? callClosure(found, object, [], at, cx, false) : found;
    }),
  );
}

/** A literal with nothing hidden in it. */
function isPlain(object: Value): boolean {
  return object.kind === "container" && !object.open && !object.inherits && !object.items && !object.holds;
}

/** The member called `name`, or undefined if `object` is known not to list one. */
export function findMember(object: Value, name: string, cx: Context): Value | undefined {
  switch (object.kind) {
    case "container": {
      const { items, inherits } = object;
      if (items && /^\d+$/.test(name)) return exactItems(object)?.[Number(name)] ?? itemOf(object);
      const own = object.fields.get(name);
      if (own || !inherits) return own;
      return inherits.kind === "class"
        ? classMember(inherits, name, false, cx)
        : findMember(inherits, name, cx);
    }
    case "class":
      return classMember(object, name, true, cx);
    case "handle":
      return { ...object, path: object.path ? `${object.path}.${name}` : name };
    case "external":
      if (object.origin === "global" && object.path[0] === "globalThis") return { ...object, path: [name] };
      return { ...object, path: [...object.path, name] };
    case "namespace":
      return cx.drawing.project.exported(object.scope, name, cx);
    case "promise":
      return findMember(retract(object, cx), name, cx);
    case "definition":
      return findMember(object.spec, name, cx);
    case "either":
      return either(object.options.map((option) => findMember(option, name, cx) ?? UNDEFINED));
    case "unknown": {
      if (!object.reads) return object;
      if (name === "length" || /^\d+$/.test(name)) return UNKNOWN;
      const reads = object.reads.get(name) ?? new Map();
      object.reads.set(name, reads);
      return { kind: "unknown", reads };
    }
    default:
      return derived([object]);
  }
}

/** `object[key]` for a key that only a run can know. */
function anyMember(object: Value, key: Value, cx: Context): Value {
  if (object.kind === "handle") return findMember(object, "[computed]", cx) ?? UNKNOWN;
  if (object.kind !== "container") return derived([object, key]);
  const options = object.items ? [itemOf(object)] : [...object.fields.values()];
  if (object.open || object.inherits || options.length === 0) options.push(UNKNOWN);
  const source = derived([key]);
  return either(source.taint ? [...options, source] : options);
}

export function setField(object: Container, name: string, value: Value): void {
  object.fields.set(name, value);
  adopt(object, value);
}

export function addGetters(object: Container, getters: Value): void {
  for (const [name, getter] of getters.kind === "container" ? getters.fields : []) {
    if (getter.kind === "closure") setField(object, name, { ...getter, getter: true });
  }
}

export function addItem(list: Container, value: Value, cx: Context): void {
  if (list.taken && holds(value)) cx.drawing.surprises++;
  list.items?.push(value);
  list.loose = true;
  adopt(list, value);
}

export function writeMember(target: Value, key: Value, value: Value, at: Node, cx: Context): void {
  for (const object of optionsOf(target)) {
    const setter =
      key.kind === "constant" && object.kind === "container" && findMember(object, `set ${key.value}`, cx);
    if (setter && setter.kind === "closure") callClosure(setter, object, [value], at, cx, false);
    else if (object.kind === "class" && key.kind === "constant") {
      const old = findMember(object, String(key.value), cx) ?? UNDEFINED;
      object.members.set(`static ${key.value}`, overwrite(old, value, 0, cx));
      if (holds(value)) object.scope.set(`static ${key.value}`, { value, depth: 0, stepDepth: 0 });
    } else if (object.kind !== "container") {
      if (holds(value) && !isNullish(object)) escapeValue(value, `stored in ${quote(at, cx)}`, at, cx);
    } else if (object.items) addItem(object, value, cx);
    else if (key.kind === "constant") {
      const name = String(key.value);
      const old = object.fields.get(name) ?? UNDEFINED;
      setField(object, name, overwrite(old, named(value, name), object.depth, cx));
    } else {
      object.open = true;
      setField(object, "[computed]", either([object.fields.get("[computed]") ?? UNKNOWN, value]));
    }
  }
}

/** Copies fields as `{ ...source }` and `Object.assign` do. */
export function spreadInto(object: Container, source: Value): void {
  const options = optionsOf(source);
  for (const option of options) {
    if (option.kind === "container") {
      for (const [name, value] of option.fields) {
        setField(
          object,
          name,
          options.length > 1 ? either([object.fields.get(name) ?? UNDEFINED, value]) : value,
        );
      }
      object.open ||= option.open;
      if (option.inherits && option.inherits.kind !== "class") object.inherits = option.inherits;
    } else if (option.kind === "handle" || option.kind === "namespace") {
      object.inherits = option;
      adopt(object, option);
    } else if (option.kind !== "constant") {
      // Whatever is in there may replace any field so far.
      for (const [name, value] of object.fields) object.fields.set(name, either([value, UNKNOWN]));
      object.open = true;
    }
  }
}
