import { CLOUDFLARE_STEP_DEFAULTS, STEP_DEFAULTS } from "../../values/defaults.ts";
import type { Setting, StepConfig } from "../graph.ts";
import type { Context } from "./context.ts";

import { findMember } from "./members.ts";
import { type Dialect, isNullish, UNDEFINED, UNKNOWN, type Value } from "./values.ts";

/** A field of an options object: undefined when it is certainly absent, unknown when it cannot be told. */
export function field(options: Value, name: string, cx: Context): Value {
  if (isNullish(options)) return UNDEFINED;
  return (
    findMember(options, name, cx) ?? (options.kind === "container" && !options.open ? UNDEFINED : UNKNOWN)
  );
}

export function settingOf(value: Value): Setting | undefined {
  if (value.kind === "constant") {
    // A graph is sent as JSON, which has no infinity.
    return typeof value.value === "number" && !Number.isFinite(value.value)
      ? String(value.value)
      : (value.value ?? undefined);
  }
  return value.kind === "text" ? value.pattern : "unknown";
}

/** The named settings that `options` has, to be spread into a node. */
export function settings<Key extends string>(
  options: Value,
  keys: Key[],
  cx: Context,
): { [K in Key]?: Setting } {
  const found: { [K in Key]?: Setting } = {};
  for (const key of keys) {
    const setting = settingOf(field(options, key, cx));
    if (setting !== undefined) found[key] = setting;
  }
  return found;
}

/** The config that a step will really run with. */
export function configOf(config: Value, dialect: Dialect, cx: Context): StepConfig {
  const native = dialect === "stepwell";
  const defaults = native ? STEP_DEFAULTS : CLOUDFLARE_STEP_DEFAULTS;
  const retries = field(config, "retries", cx);
  const extra = settings(config, [native ? "effect" : "sensitive"], cx);
  return {
    retries: {
      ...defaults.retries,
      ...(extra.effect === "at-most-once" && { limit: 0 }),
      ...settings(retries, ["limit", "delay", "backoff"], cx),
      ...(native && settings(retries, ["maxDelay"], cx)),
    },
    timeout: settingOf(field(config, "timeout", cx)) ?? defaults.timeout,
    ...(Object.values(extra)[0] !== "unknown" && extra),
  };
}
