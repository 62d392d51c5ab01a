// Questions at the terminal. They take turns, since there is one keyboard.
import { createInterface } from "node:readline";
import { messageOf } from "../values/errors.ts";
import { note } from "./output.ts";

let lines: AsyncIterator<string> | undefined;
/** A line that was awaited for a question which then closed goes to the next one. */
let nextLine: Promise<IteratorResult<string>> | undefined;
let asking = Promise.resolve();

/** Indented, so that no text of a run's can pass for a line of ours. */
export const block = (title: string, text: string) => note(`${title}\n${text.replace(/^(?=.)/gm, "  ")}`);

export function inTurn(ask: () => Promise<void>): void {
  asking = asking.then(ask).catch((error) => note(`error: ${messageOf(error)}`, "red"));
}

/** Nothing once standard input has ended, or the signal is aborted. */
export async function readLine(prompt: string, signal: AbortSignal): Promise<string | undefined> {
  if (signal.aborted) return undefined;
  // An unfinished line also keeps the live list from drawing over what is typed.
  if (process.stdin.isTTY) process.stderr.write(prompt);
  lines ??= createInterface({ input: process.stdin, terminal: false })[Symbol.asyncIterator]();
  nextLine ??= lines.next();
  const closed = new Promise<void>((resolve) => signal.addEventListener("abort", () => resolve()));
  const line = await Promise.race([nextLine, closed]);
  if (process.stdin.isTTY) process.stderr.write("\n");
  if (!line || line.done) return undefined;
  nextLine = undefined;
  return line.value;
}
