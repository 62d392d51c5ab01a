import fc from "fast-check";

export const SEEDED = { seed: 20_270_102, numRuns: 400 };

/** Any UTF-16, with the characters that encodings trip on made common. */
export const anyText = fc.string({
  unit: fc.oneof(fc.constantFrom(...'\0~"\\<\u2028\uFEFF$'), fc.nat(0xffff).map(String.fromCharCode)),
});

export const { value: storable } = fc.letrec((tie) => ({
  value: fc.oneof(
    { maxDepth: 3 },
    fc.oneof(
      fc.constantFrom(undefined, null, true, false),
      fc.double(),
      fc.bigInt(),
      anyText,
      fc.date(),
      fc.uint8Array(),
      fc.float64Array(),
      fc.uint8Array().map((bytes) => Buffer.from(bytes)),
    ),
    fc.array(tie("value"), { maxLength: 4 }),
    fc.dictionary(anyText, tie("value"), { maxKeys: 4, noNullPrototype: true }),
    fc.array(fc.tuple(anyText, tie("value")), { maxLength: 3 }).map((entries) => new Map(entries)),
    fc.array(anyText, { maxLength: 3 }).map((items) => new Set(items)),
  ),
}));
