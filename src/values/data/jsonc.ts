import { getNodeValue, type Node, parseTree, printParseErrorCode, visit } from "jsonc-parser";
import { MAX_VALUE_DEPTH } from "../limits.ts";
import { isRounded } from "../rounding.ts";
import { type Mistake, repeatedKey, roundedNumber, TOO_DEEP } from "./mistakes.ts";

const OPTIONS = { allowTrailingComma: true };

/** JSON, with comments and trailing commas. */
export function parseJsonc(text: string, mistake: Mistake): unknown {
  /** The keys so far of each open object or list. */
  const open: Set<string>[] = [];
  const begin = (offset: number) => {
    if (open.push(new Set()) > MAX_VALUE_DEPTH + 1) throw mistake(TOO_DEEP, offset);
  };
  const end = () => void open.pop();
  visit(
    text,
    {
      ...{ onObjectBegin: begin, onArrayBegin: begin, onObjectEnd: end, onArrayEnd: end },
      onObjectProperty(key, offset) {
        if (open.at(-1)?.has(key)) throw mistake(repeatedKey(key), offset);
        open.at(-1)?.add(key);
      },
      onLiteralValue(value, offset, length) {
        const literal = text.slice(offset, offset + length);
        if (typeof value === "number" && isRounded(literal)) throw mistake(roundedNumber(literal), offset);
      },
      onError(code, offset) {
        const words = printParseErrorCode(code).replace(/\B[A-Z]/g, (first) => ` ${first.toLowerCase()}`);
        throw mistake(`${words}.`, offset);
      },
    },
    OPTIONS,
  );
  // The library's `parse` takes the key `__proto__` for a prototype. These objects have none until they are cloned.
  return structuredClone(getNodeValue(parseTree(text, [], OPTIONS) as Node));
}
