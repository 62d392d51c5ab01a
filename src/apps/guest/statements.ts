// SQL text as D1 takes it, prepared for a driver that takes one statement at a time and binds by name.
import type { Database, Statement } from "better-sqlite3";

const QUOTED = /'[^']*'|"[^"]*"|`[^`]*`|\[[^\]]*\]/u.source;
const COMMENT = /--[^\n]*|\/\*[\s\S]*?(?:\*\/|$)/u.source;
/** A word may have a dollar sign in it, which then begins no parameter. */
const WORD_OR_PARAMETER = /[:@]?[\w$\P{ASCII}]+|\?\d*/u.source;
const TOKENS = new RegExp(`${QUOTED}|${COMMENT}|${WORD_OR_PARAMETER}|\\S`, "gu");
const TRANSACTION = /^(begin|commit|end|rollback|savepoint|release)$/i;

export interface Prepared {
  made: Statement;
  /** By position, each parameter's name. A bare question mark has none. */
  names: (string | undefined)[];
  isLast: boolean;
}

/** Numbered as SQLite numbers them. */
function namesIn(tokens: string[]): Prepared["names"] {
  const names: Prepared["names"] = [];
  for (const token of tokens) {
    if (token === "?") names.push(undefined);
    else if (token[0] === "?") names[Number(token.slice(1)) - 1] ??= token;
    else if (/^[:@$]/.test(token) && !names.includes(token)) names.push(token);
  }
  return names;
}

/** Each is prepared only when it is asked for, since it may need a table that the one before makes. */
export function* statementsIn(db: Database, sql: string): Generator<Prepared> {
  const found = [...sql.matchAll(TOKENS)].filter(([token]) => !/^(--|\/\*)/.test(token));
  const last = found.findLastIndex(([token]) => token !== ";");
  for (let from = 0, to = 0; to <= last; to++) {
    const isLast = to === last;
    if (found[from]?.[0] === ";") from = to + 1;
    if (from > to || !(isLast || found[to + 1]?.[0] === ";")) continue;
    const tokens = found.slice(from, to + 1).map(([token]) => token);
    // It would end the transaction that makes a batch all or nothing.
    if (TRANSACTION.test(tokens[0] as string))
      throw new Error("A statement cannot open or close a transaction. Use batch()");
    let made: Statement;
    try {
      made = db.prepare(sql.slice(found[from]?.index, found[to + 1]?.index));
    } catch (error) {
      // A trigger's body has semicolons of its own.
      if (!isLast && (error as Error).message === "incomplete input") continue;
      throw error;
    }
    yield { made, names: namesIn(tokens), isLast };
    from = to + 1;
  }
}

/** D1 binds every parameter by its position. The driver takes those that have a name in an object, without its sign. */
export function argumentsOf({ names }: Prepared, values: unknown[]): [unknown[], object] {
  if (values.length !== names.length) throw new Error("Wrong number of parameter bindings for SQL query.");
  const named = names.flatMap((name, index) => (name ? [[name.slice(1), values[index]]] : []));
  const byName = Object.fromEntries(named);
  if (Object.keys(byName).length < named.length)
    throw new Error("Two parameters differ only in their sign. Rename one");
  return [values.filter((_, index) => !names[index]), byName];
}
