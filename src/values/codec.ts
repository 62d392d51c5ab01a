// How values are stored: plain JSON where that loses nothing, devalue behind a "~" otherwise.
import { DevalueError, parse, stringify } from "devalue";
import { type ErrorClass, type ErrorParts, putTogether, takeApart } from "./error-parts.ts";
import { messageOf, StepwellError } from "./errors.ts";
import { parseWithHoles, stringifyWithHoles } from "./holes.ts";
import { MAX_VALUE_BYTES, MAX_VALUE_DEPTH } from "./limits.ts";

/** An encoded value. The kernel and the stores never look inside one. */
export type Payload = string;

const RICH = "~";
const WITH_HOLES = `${RICH}u`;

/** Walks a value once, to bound its depth and size before any copy is made and to learn whether JSON keeps it. */
class Survey {
  /** JSON keeps all of it, but for any `undefined`. */
  plain = true;
  hasUndefined = false;
  /** A lower bound on the encoded size. */
  bytes = 0;
  /** Filled from the inside out when the value is too deep. */
  readonly path: (string | number)[] = [];

  /** False when a limit is passed. */
  visit(value: unknown, depth: number): boolean {
    this.bytes += typeof value === "string" ? value.length : 1;
    if (typeof value === "object") {
      return (
        value === null ||
        (depth < MAX_VALUE_DEPTH && this.bytes <= MAX_VALUE_BYTES && this.enter(value, depth + 1))
      );
    }
    if (typeof value === "number") this.plain &&= Number.isFinite(value) && !Object.is(value, -0);
    else if (value === undefined) this.hasUndefined = true;
    else this.plain &&= typeof value === "string" || typeof value === "boolean";
    return true;
  }

  private enter(value: object, depth: number): boolean {
    if (Array.isArray(value)) {
      for (let index = 0; index < value.length; index++) {
        if (value[index] === undefined && !(index in value)) this.plain = false;
        if (!this.visit(value[index], depth) || this.bytes > MAX_VALUE_BYTES) return this.leave(index);
      }
      return true;
    }
    const type = Object.getPrototypeOf(value);
    if (type !== Object.prototype) {
      this.plain = false;
      if (value instanceof Map) return this.enter([...value].flat(), depth);
      if (value instanceof Set) return this.enter([...value], depth);
      if (value instanceof Error) {
        const { message, stack = "", fields } = takeApart(value);
        this.bytes += Math.max(message.length, stack.length);
        return this.enter(fields, depth);
      }
      if (ArrayBuffer.isView(value) || value instanceof ArrayBuffer) this.bytes += value.byteLength;
      if (type !== null) return true;
    }
    for (const key in value) {
      this.bytes += key.length;
      if (!this.visit((value as Record<string, unknown>)[key], depth)) return this.leave(key);
    }
    return true;
  }

  private leave(key: string | number): false {
    this.path.unshift(key);
    return false;
  }
}

/** At least how many bytes a value takes once its shared parts are written out. It stops soon past the limit. */
export function expandedBytes(value: unknown): number {
  const survey = new Survey();
  survey.visit(value, 0);
  return survey.bytes;
}

function tooLarge(what: string, size: string): StepwellError {
  return new StepwellError(
    "value_too_large",
    `${what} takes ${size} bytes, over the limit of ${MAX_VALUE_BYTES} (16 MiB). Store it elsewhere and pass a reference to it.`,
  );
}

function unstorable(what: string, why: string): StepwellError {
  return new StepwellError("value_not_storable", `${what} cannot be stored: ${why}`);
}

function isPlain(value: unknown): value is object {
  return typeof value === "object" && value !== null && Object.getPrototypeOf(value) === Object.prototype;
}

/** The same view on a buffer that holds nothing else. */
function trimmed(view: ArrayBufferView): ArrayBufferView {
  const View = view.constructor as new (buffer: ArrayBufferLike) => ArrayBufferView;
  return new View(view.buffer.slice(view.byteOffset, view.byteOffset + view.byteLength));
}

function encodeRich(value: unknown, what: string, classes?: readonly ErrorClass[]): Payload {
  try {
    return (
      RICH +
      stringify(value, {
        Error: (item) => item instanceof Error && takeApart(item, classes),
        // A Buffer is a view on a shared pool, whose other bytes must not be stored with it.
        Buffer: (item) => globalThis.Buffer?.isBuffer(item) && [item.toString("base64")],
        View: (item) =>
          ArrayBuffer.isView(item) && item.byteLength < item.buffer.byteLength && [trimmed(item)],
        // devalue refuses this key, which any parsed JSON may hold.
        Entries: (item) => isPlain(item) && Object.hasOwn(item, "__proto__") && Object.entries(item),
      })
    );
  } catch (error) {
    if (!(error instanceof DevalueError)) throw unstorable(what, messageOf(error));
    const found = error.value;
    const kind =
      typeof found === "object" ? `an instance of ${found?.constructor?.name}` : `a ${typeof found}`;
    const why = isPlain(found) ? `refused (${error.message})` : kind;
    throw unstorable(what, `value${error.path} is ${why}. Use plain data, Date, Map, Set, BigInt or bytes.`);
  }
}

export function byteLength(text: string): number {
  return globalThis.Buffer?.byteLength(text) ?? new TextEncoder().encode(text).length;
}

/** `what` names the value in a refusal, as in "The result of step \"pay\"". */
export function encode(value: unknown, what: string, classes?: readonly ErrorClass[]): Payload {
  if (value === undefined) return "";
  const survey = new Survey();
  let fits: boolean;
  try {
    fits = survey.visit(value, 0);
  } catch (error) {
    throw unstorable(what, messageOf(error));
  }
  if (survey.bytes > MAX_VALUE_BYTES) throw tooLarge(what, `at least ${survey.bytes}`);
  if (!fits) {
    const path = survey.path.slice(0, 8).map((key) => (typeof key === "number" ? `[${key}]` : `.${key}`));
    throw unstorable(
      what,
      `value${path.join("")}… holds a cycle or nests deeper than ${MAX_VALUE_DEPTH} levels. Flatten it.`,
    );
  }
  let payload: Payload;
  if (!survey.plain) payload = encodeRich(value, what, classes);
  else payload = survey.hasUndefined ? WITH_HOLES + stringifyWithHoles(value) : JSON.stringify(value);
  // A character is at most three bytes, so most values need no count.
  if (payload.length * 3 > MAX_VALUE_BYTES && byteLength(payload) > MAX_VALUE_BYTES) {
    throw tooLarge(what, String(byteLength(payload)));
  }
  return payload;
}

export function decode(payload: Payload | undefined, classes?: readonly ErrorClass[]): unknown {
  if (!payload) return undefined;
  if (payload[0] !== RICH) return JSON.parse(payload);
  if (payload.startsWith(WITH_HOLES)) return parseWithHoles(payload.slice(WITH_HOLES.length));
  return parse(payload.slice(1), {
    Error: (parts: ErrorParts) => putTogether(parts, classes),
    View: ([view]: [ArrayBufferView]) => view,
    Entries: Object.fromEntries,
    Buffer: ([base64]: [string]) =>
      globalThis.Buffer?.from(base64, "base64") ??
      Uint8Array.from(atob(base64), (char) => char.charCodeAt(0)),
  });
}
