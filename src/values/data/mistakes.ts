// What is refused in a JSON or YAML file beyond its grammar, since a parser would drop or change it in silence.
import { quote } from "../errors.ts";
import { MAX_VALUE_DEPTH } from "../limits.ts";

/** Makes the error for a problem at a place in the text. */
export type Mistake = (problem: string, offset: number) => Error;

export const TOO_DEEP = `This nests deeper than the limit of ${MAX_VALUE_DEPTH} levels. Flatten it.`;
export const repeatedKey = (key: unknown) => `The key ${quote(key)} is given twice. Keep one.`;
export const roundedNumber = (literal: string) =>
  `The number ${quote(literal)} cannot be kept exactly. Put it in quotes.`;
