// Results go to standard output and everything else to standard error. All text is made printable on its way.
import { styleText } from "node:util";
import { toJson } from "../values/json.ts";
import type { SharedOptions } from "./options.ts";
import { printable } from "./text.ts";

export type Style = Parameters<typeof styleText>[0];

/** The real streams, whatever has been redirected since. They write text as it is. */
export const writeOut = process.stdout.write.bind(process.stdout);
export const writeErr = process.stderr.write.bind(process.stderr);

// A reader that has had enough, such as `head`, is no error.
process.stdout.on("error", (error: NodeJS.ErrnoException) => {
  if (error.code === "EPIPE") process.exit();
  writeErr(`error: The result could not be written: ${error.message}\n`);
  process.exit(1);
});
process.stderr.on("error", () => {});

export function paint(style: Style | undefined, text: string, stream: NodeJS.WriteStream): string {
  return style && text ? styleText(style, text, { stream }) : text;
}

/** A result, as text. */
export function print(text: string, style?: Style): void {
  writeOut(`${paint(style, printable(text), process.stdout)}\n`);
}

/** Any stored value, in the one JSON mapping. */
export function printJson(value: unknown, indent = 2): void {
  print(JSON.stringify(toJson(value), null, indent));
}

/** `value` with `--json`, and otherwise what `forPeople` prints. */
export function printResult(options: SharedOptions, value: unknown, forPeople: () => void): void {
  if (options.json) printJson(value);
  else forPeople();
}

/** Progress, hints and errors. */
export function note(text: string, style?: Style): void {
  process.stderr.write(`${paint(style, printable(text), process.stderr)}\n`);
}

/** Sends what the user's code prints to standard error, so that standard output holds results alone. */
export function reserveStdout(): void {
  process.stdout.write = ((...args: Parameters<typeof writeErr>) =>
    process.stderr.write(...args)) as typeof writeErr;
}

/** Resolves once a pipe's reader has taken all that was written. */
export async function drained(): Promise<void> {
  await Promise.all([writeOut, writeErr].map((write) => new Promise((resolve) => write("", resolve))));
}
