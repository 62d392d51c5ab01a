// How runs, steps and values read in a terminal.
import { inspect } from "node:util";
import { formatMs } from "../values/duration.ts";
import type { ErrorData, Run } from "../values/run.ts";
import type { SharedOptions } from "./options.ts";
import type { Style } from "./output.ts";
import { oneLine, shellWord } from "./text.ts";

const MAX_BRIEF_LENGTH = 200;
const MAX_CAUSES = 5;

const STYLES: Record<string, Style> = {
  succeeded: "green",
  failed: "red",
  timed_out: "red",
  blocked: "red",
  lost: "yellow",
  stopped: "yellow",
  paused: "yellow",
  cancelled: "dim",
};

export function styleOf(standing: string): Style {
  return STYLES[standing] ?? "cyan";
}

export function standingOf(run: Run): string {
  return run.phase ?? run.status;
}

/** An operation's name, with its occurrence and the items or branches that it is in: `fetch#2 [3]`. */
export function labelOf(op: string, name: string): string {
  const branches = [...op.matchAll(/(?:^|\/)group:[^/]+\/([^/]+)/g)].map(([, branch = ""]) =>
    decodeURIComponent(branch),
  );
  const occurrence = /#(?!1$)\d+$/.exec(op)?.[0] ?? "";
  return `${name}${occurrence}${branches.length > 0 ? ` [${branches.join("/")}]` : ""}`;
}

export function clip(text: string, length = MAX_BRIEF_LENGTH): string {
  return oneLine(text.length > length ? `${text.slice(0, length)}…` : text);
}

/** The start of a value, on one line. */
export function brief(value: unknown): string {
  const limits = { depth: 3, maxArrayLength: 10, maxStringLength: MAX_BRIEF_LENGTH };
  return clip(inspect(value, { ...limits, breakLength: Infinity, compact: true }));
}

/** With what lies at the bottom of it, since "fetch failed" alone says nothing. */
export function briefError({ name, message, cause }: ErrorData): string {
  let root = "";
  for (let inner = Object(cause), depth = 0; depth < MAX_CAUSES; inner = Object(inner.cause), depth++)
    root = String(inner.message || inner.code || root);
  const text = message.includes(root) ? message : `${message}: ${root}`;
  return clip(name === "Error" ? text : `${name}: ${text}`);
}

export function relative(time: Date): string {
  const aheadMs = time.getTime() - Date.now();
  const span = formatMs(
    Math.abs(aheadMs) < 1000 ? Math.abs(aheadMs) : Math.round(Math.abs(aheadMs) / 1000) * 1000,
  );
  return aheadMs > 0 ? `in ${span}` : `${span} ago`;
}

/** A command to paste, that reaches the same runs as this one. It never repeats a database's URL, which may hold a password. */
export function suggest({ db, project, url }: SharedOptions, ...words: string[]): string {
  const where = db === undefined ? "" : ` --db ${db.includes("://") ? "<url>" : shellWord(db)}`;
  // The client refuses a server's address that holds a password.
  const rest = Object.entries({ project, url }).flatMap(([flag, value]) =>
    value ? [`--${flag}`, value] : [],
  );
  return `stepwell ${[...words, ...rest].map(shellWord).join(" ")}${where}`;
}
