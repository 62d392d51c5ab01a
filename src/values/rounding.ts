import { createScanner } from "jsonc-parser";
import { invalid } from "./check.ts";
import { quote } from "./errors.ts";

/** Whether a number, as it is written, is too large to be kept. */
export function isRounded(literal: string, number = Number(literal)): boolean {
  const isWhole = !/\.|^[-+\d]+[eE]/.test(literal);
  return !Number.isFinite(number) || (isWhole && !Number.isSafeInteger(number) && `${number}` !== literal);
}

/** JSON.parse would round a 64-bit id, and turn 1e999 into Infinity, without a word. */
export function refuseRounding(text: string, what: string): void {
  if (!/(^|[:,[])\s*-?(\d{16}|[\d.]+[eE]\+?\d{3})/.test(text)) return;
  const scanner = createScanner(text, true);
  for (scanner.scan(); scanner.getTokenOffset() < text.length; scanner.scan()) {
    if (!/[-\d]/.test(text.charAt(scanner.getTokenOffset()))) continue;
    const literal = scanner.getTokenValue();
    if (!isRounded(literal)) continue;
    const line = scanner.getTokenStartLine() + 1;
    throw invalid(
      `The number ${quote(literal)} on line ${line} of ${what} cannot be kept exactly. Send it as a string.`,
    );
  }
}
