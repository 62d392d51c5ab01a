// Runs on Node's loader thread.
import type { ResolveHook } from "node:module";

/** The entry point of ours that a specifier stands for, if any. */
export function ownEntry(specifier: string): string | undefined {
  if (/^cloudflare:(workers|workflows|test)$/.test(specifier)) return "stepwell/cloudflare";
  return /^stepwell(\/|$)/.test(specifier) ? specifier : undefined;
}

/** A package may import itself by name, so from here "stepwell" is the running copy. */
export const resolve: ResolveHook = (specifier, context, next) => {
  const entry = ownEntry(specifier);
  return entry ? next(entry, { ...context, parentURL: import.meta.url }) : next(specifier, context);
};
