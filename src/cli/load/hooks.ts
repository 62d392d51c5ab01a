// Runs on Node's loader thread.
import type { ResolveHook } from "node:module";

export const OWN_ENTRY = /^stepwell(\/|$)/;

/** A package may import itself by name, so from here "stepwell" is the running copy. */
export const resolve: ResolveHook = (specifier, context, next) =>
  next(specifier, OWN_ENTRY.test(specifier) ? { ...context, parentURL: import.meta.url } : context);
