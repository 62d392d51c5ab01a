// Who may open a site.
import type { Core } from "../engine/core.ts";
import { invalid } from "../values/check.ts";
import { MAX_SHARES } from "./limits.ts";
import { type App, changeApp, ownApp } from "./records.ts";
import type { Site } from "./site.ts";

/** A preview is never public, whatever its app is. */
export const isPublic = ({ app, preview }: Site) => app.visibility === "public" && !preview;

export function admits({ app }: Site, person: { email: string; project: string; role: string }): boolean {
  if (app.sharedWith.includes(person.email)) return true;
  if (person.project !== app.project) return false;
  return app.visibility !== "private" || person.role === "admin" || person.email === app.owner;
}

/** `path` has had its dot segments resolved. One that the app might decode into more of them is never public. */
export function isPublicPath({ manifest }: Site, path: string): boolean {
  if (/%(2e|2f|5c|25)/i.test(path)) return false;
  return manifest.publicPaths.some((rule) =>
    rule.endsWith("*") ? path.startsWith(rule.slice(0, -1)) : path === rule,
  );
}

/** However the app's router may read it. */
export function isStepPath(path: string): boolean {
  const decoded = path.replace(/%([0-7][\da-f])/gi, (_, hex) =>
    String.fromCharCode(Number.parseInt(hex, 16)),
  );
  return /^[/\\]*__wirl([/\\]|$)/i.test(decoded);
}

export interface Sharing {
  visibility?: App["visibility"];
  owner?: string;
  add: string[];
  remove: string[];
}

export function share(
  core: Core,
  project: string,
  name: string,
  { visibility, owner, add, remove }: Sharing,
) {
  return changeApp(core, name, (stored) => {
    const app = ownApp(stored, project, name);
    const sharedWith = [...new Set([...app.sharedWith, ...add])].filter((email) => !remove.includes(email));
    if (sharedWith.length > MAX_SHARES)
      throw invalid(`An app is shared with at most ${MAX_SHARES} people. Make it visible to the org.`);
    return { ...app, sharedWith, owner: owner ?? app.owner, visibility: visibility ?? app.visibility };
  });
}
