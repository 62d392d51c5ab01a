// A workflow's `env`. A name that it lacks reads as undefined, as optional variables need, and is remembered so
// that the TypeError that follows can say what was missing.
import { NonRetryableError } from "../values/errors.ts";

const REMEDY = "in fromEntrypoint(…, { env })";
const MAX_NAMED = 5;
/** JavaScript itself reads these. */
const PROBED = ["then", "toJSON"];

/** Stands in for what exists only on Cloudflare. Any use of it fails, with no retry. */
export function unavailable(what: string, remedy = `Pass a stand-in for it ${REMEDY}.`): object {
  const refuse = () => {
    throw Object.assign(new NonRetryableError(`${what} exists only on Cloudflare. ${remedy}`), {
      code: "missing_binding",
    });
  };
  return new Proxy(Function.prototype.bind(null), {
    get: (_, key) => (typeof key === "symbol" || PROBED.includes(key) ? undefined : refuse()),
    apply: refuse,
    construct: refuse,
  });
}

export class Env {
  readonly proxy: object;
  /** By name, whether it was read in this turn of the event loop. */
  private missed?: Map<string, boolean>;

  constructor(values: object) {
    this.proxy = new Proxy(values, {
      get: (target, key) => {
        if (typeof key === "string" && !PROBED.includes(key) && !(key in target)) this.miss(key);
        return Reflect.get(target, key);
      },
    });
  }

  /** A clearer error, if a missing name may be the cause of `error`. `certain`: it was read just now. */
  explain(error: unknown): { error: Error; certain: boolean } | undefined {
    if (!this.missed || !(error instanceof TypeError) || !/undefined|is not a function/.test(error.message))
      return undefined;
    const fresh = [...this.missed].filter(([, isFresh]) => isFresh);
    const names = (fresh.length > 0 ? fresh : [...this.missed])
      .slice(-MAX_NAMED)
      .map(([name]) => `env.${name}`);
    const message = `${error.message}. There is no ${names.join(" or ")}: if the workflow needs it, pass it ${REMEDY}, or set it in the vars of wrangler.jsonc.`;
    const clearer = Object.assign(new TypeError(message, { cause: error }), { code: "missing_binding" });
    return { error: clearer, certain: fresh.length > 0 };
  }

  private miss(name: string): void {
    this.missed ??= new Map();
    const { missed } = this;
    if (!missed.get(name)) setImmediate(() => missed.set(name, false));
    missed.set(name, true);
  }
}
