// What `allow` grants.
import { lstat, realpath } from "node:fs/promises";
import { basename, dirname, join, relative, resolve, sep } from "node:path";
import { onlyReads } from "./read-only.ts";
import type { Action } from "./runtime.ts";
import type { Allow } from "./types.ts";

/** Whoever can edit these can have git, the engine or the agent itself run any command. */
const SETTINGS =
  /^(\.git|\.stepwell|node_modules|\.claude|\.codex|\.gemini|\.opencode|opencode\.jsonc?|\.mcp\.json)$/i;

/** Where a write to `path` would land, though it need not exist yet. Rejects for a link that leads nowhere. */
async function landing(path: string): Promise<string> {
  const exists = await lstat(path).catch(() => undefined);
  return exists ? realpath(path) : join(await landing(dirname(path)), basename(path));
}

async function isEditable(path: string, cwd: string): Promise<boolean> {
  // After a link, ".." means one thing to the system and another to `resolve`.
  if (path.startsWith("~") || path.split(sep).includes("..")) return false;
  const parts = relative(await realpath(cwd), await landing(resolve(cwd, path))).split(sep);
  return parts[0] !== ".." && !parts.some((part) => SETTINGS.test(part));
}

export async function isGranted(
  { kind, command, paths = [] }: Action,
  { allow, cwd = "." }: { allow: Allow; cwd?: string },
): Promise<boolean> {
  if (allow === "all" || kind === "read") return true;
  if (kind === "execute") return command !== undefined && onlyReads(command);
  if (kind !== "edit" || allow !== "write" || paths.length === 0) return false;
  return (await Promise.all(paths.map((path) => isEditable(path, cwd).catch(() => false)))).every(Boolean);
}
