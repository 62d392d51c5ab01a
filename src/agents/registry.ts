// The runtimes that each engine was given by name.
import type { Core } from "../engine/core.ts";
import { checkKeys, invalid } from "../values/check.ts";
import { quote } from "../values/errors.ts";
import type { AgentRuntime } from "./runtime.ts";

const registered = new WeakMap<Core, Record<string, AgentRuntime>>();

export function isRuntime(value: unknown): value is AgentRuntime {
  const { name, open } = Object(value);
  return typeof name === "string" && typeof open === "function";
}

export function checkRuntimes(runtimes: Record<string, AgentRuntime> = {}): void {
  checkKeys(runtimes, "agents", Object.keys(Object(runtimes)));
  for (const [name, runtime] of Object.entries(runtimes)) {
    if (!isRuntime(runtime))
      throw invalid(`agents.${name} is ${quote(runtime)}. Give a runtime from stepwell/agents.`);
  }
}

export function registerRuntimes(core: Core, runtimes: Record<string, AgentRuntime>): void {
  registered.set(core, runtimes);
}

export const runtimesOf = (core: Core) => registered.get(core);
