// The parts of an operation's id, such as `group:parallel#1/3/step:fetch#2`.

/** `group:parallel#1/3/`, or empty at the top of a run. */
export const scopeOf = (op: string) => op.slice(0, op.lastIndexOf("/") + 1);

/** `group:parallel#1/3/step:fetch` */
export const familyOf = (op: string) => op.slice(0, op.lastIndexOf("#"));

/** `2` */
export const occurrenceOf = (op: string) => Number(op.slice(op.lastIndexOf("#") + 1));
