// Draws source files in a process of its own: the parser is native code, holds the thread, and can crash.
import { execFile } from "node:child_process";
import { createRequire } from "node:module";
import { promisify } from "node:util";
import type { Warning, WorkflowGraph } from "../../diagram/graph.ts";

export const DRAW_TIMEOUT_MS = 60_000;
const MAX_OUTPUT_BYTES = 64 * 1024 * 1024;

export interface SourceLine {
  file: string;
  line: number;
  text: string;
}

export interface Drawing {
  graph: WorkflowGraph | null;
  lines: SourceLine[];
  warnings: Warning[];
  /** Why there is no graph. */
  problem: string | null;
}

export const noDrawing = (problem: string): Drawing => ({ graph: null, lines: [], warnings: [], problem });

/** For each file, a drawing of each workflow in it, or one that holds its problem. */
export async function drawFiles(files: string[], signal: AbortSignal): Promise<Drawing[][]> {
  if (files.length === 0) return [];
  const child = createRequire(import.meta.url).resolve("#built/server/graphs/child.js");
  try {
    const options = { signal, timeout: DRAW_TIMEOUT_MS, maxBuffer: MAX_OUTPUT_BYTES };
    // What is preloaded into the user's process, such as an inspector or an agent that prints, is not for this one.
    const env = { ...process.env, NODE_OPTIONS: undefined };
    const { stdout } = await promisify(execFile)(process.execPath, [child, ...files], { ...options, env });
    return JSON.parse(stdout);
  } catch (error) {
    signal.throwIfAborted();
    const { signal: killedBy, killed } = error as { signal?: string; killed?: boolean };
    // Ctrl-C reaches the child too, and says nothing about the file.
    if (killedBy === "SIGINT") throw error;
    if (files.length === 1)
      return [
        [noDrawing(`Its source could not be drawn: the parser ${killed ? "took too long" : "crashed"}.`)],
      ];
    // Each alone, so that the file at fault costs no other its drawing.
    const drawings: Drawing[][] = [];
    for (const file of files) drawings.push(...(await drawFiles([file], signal)));
    return drawings;
  }
}
