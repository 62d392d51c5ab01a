export const MAX_DEFINITION_BYTES = 1024 * 1024;
/** For one `foreach`. */
export const MAX_ITEMS = 100_000;
/** Steps that a run may reach without hearing back from any, which bounds the memory of nested fan-outs. */
export const MAX_BURST = 500_000;
export const MAX_PATTERN_LENGTH = 1000;
