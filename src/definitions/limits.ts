export const MAX_DEFINITION_BYTES = 1024 * 1024;
/** For one `foreach`. */
export const MAX_ITEMS = 100_000;
/** Steps that a run may reach without hearing back from any, which bounds the memory of nested fan-outs. */
export const MAX_BURST = 500_000;
export const MAX_PATTERN_LENGTH = 1000;
/** Instructions in the compiled patterns of a schema, or of all predicates. A repeat such as `{1,1000}` is written out. */
export const MAX_PATTERNS_SIZE = 250_000;
