// Seeded fuzzing. FUZZ_SECONDS=30 runs each property for that long, and FUZZ_SEED picks other cases.
import fc from "fast-check";
import { expect, test } from "vitest";
import { StepwellError } from "../../src/values/errors.ts";

const SECONDS = Number(process.env.FUZZ_SECONDS ?? 0);
const SEED = Number(process.env.FUZZ_SEED ?? 1);
const PROTOTYPES = [Object.prototype, Array.prototype, Function.prototype];
const keysOfPrototypes = () => PROTOTYPES.flatMap((prototype) => Reflect.ownKeys(prototype));

/** `check` says whether its case was taken. Some must be and some not, or the cases miss the parser. */
export function fuzz(name, numRuns, cases, check) {
  const run = async () => {
    const before = keysOfPrototypes();
    const outcomes = { taken: 0, refused: 0 };
    const property = fc.asyncProperty(cases, async (each) => {
      outcomes[(await check(each)) ? "taken" : "refused"]++;
    });
    const length = SECONDS ? { numRuns: 1e9, interruptAfterTimeLimit: SECONDS * 1000 } : { numRuns };
    await fc.assert(property, { seed: SEED, includeErrorInReport: true, ...length });
    if (SECONDS) console.log(name, outcomes);
    expect(keysOfPrototypes()).toEqual(before);
    expect(Math.min(outcomes.taken, outcomes.refused)).toBeGreaterThan(0);
  };
  test(name, run, 60_000 + SECONDS * 1000);
}

/** What a slip in our own code says. */
export const SLIP =
  /Cannot (read prop|convert|destructure|use 'in')|is not (a function|iterable)|call stack|\[object /;

/** `{ value }`, or undefined if `work` is refused in our own words with one of `codes`. */
export async function attempt(codes, work) {
  try {
    return { value: await work() };
  } catch (error) {
    if (!(error instanceof StepwellError) || !codes.includes(error.code) || SLIP.test(error.message))
      throw error;
    return undefined;
  }
}

/** Names that mean something to every object. */
export const INHERITED = ["__proto__", "constructor", "prototype", "toString", "valueOf", "length", "then"];
const ODD_TEXT = ["", " ", "\0", "\ud800", "\u2028", "\ufeff", "é", "😀", "\r", "\n", "\t", "\\", '"', "'"];

export const textOf = (words, maxLength = 6) =>
  fc.string({
    unit: fc.oneof(
      { weight: 6, arbitrary: fc.constantFrom(...words) },
      fc.constantFrom(...ODD_TEXT, ...INHERITED),
    ),
    maxLength,
  });

const place = fc.noBias(fc.nat(1e6));

/** One of `texts`, with a few stretches cut, repeated or replaced by `words`. */
export function editedText(texts, words) {
  const edit = fc.tuple(place, fc.nat(12), fc.option(textOf(words, 2)));
  return fc.tuple(texts, fc.array(edit, { maxLength: 3 })).map(([start, edits]) =>
    edits.reduce((text, [where, length, insert]) => {
      const at = where % (text.length + 1);
      return text.slice(0, at) + (insert ?? text.slice(at, at + length).repeat(2)) + text.slice(at + length);
    }, start),
  );
}

const holdersIn = (value) =>
  Object(value) === value ? [value, ...Object.values(value).flatMap(holdersIn)] : [];
const copy = (value) => JSON.parse(JSON.stringify(value));

/** One of `documents`, with a few fields dropped, added or replaced: by `words`, odd values or its own parts. */
export function editedJson(documents, words) {
  const word = fc.constantFrom(...words, ...INHERITED);
  const value = fc.oneof(
    word,
    textOf(words, 3),
    fc.constantFrom(undefined, null, true, 0, -1, 0.5, 2 ** 53, 1e300, [], {}, [[]], [null], { toString: 1 }),
    fc.dictionary(word, word, { maxKeys: 2 }),
    place.map((which) => (holders) => holders[which % holders.length]),
  );
  const edit = fc.tuple(place, place, fc.option(word, { freq: 2 }), value);
  return fc.tuple(documents, fc.array(edit, { maxLength: 3 })).map(([start, edits]) =>
    edits.reduce((document, [which, where, name, given]) => {
      const holders = holdersIn(document);
      const holder = holders[which % holders.length];
      const keys = Object.keys(holder);
      const key = (Array.isArray(holder) ? null : name) ?? keys[where % keys.length] ?? 0;
      const value = copy([typeof given === "function" ? given(holders) : given])[0];
      if (given === undefined) delete holder[key];
      else
        Object.defineProperty(holder, key, { value, enumerable: true, configurable: true, writable: true });
      return copy(document);
    }, copy(start)),
  );
}

/** Every key and text in a document, to edit it with. */
export const wordsOf = (document) => [
  ...new Set(
    holdersIn(document).flatMap((holder) =>
      Object.entries(holder)
        .flat()
        .filter((part) => typeof part === "string"),
    ),
  ),
];
