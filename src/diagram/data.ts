import { type ParseError, parse, printParseErrorCode } from "jsonc-parser";
import { parseDocument } from "yaml";
import { messageOf } from "../values/errors.ts";
import { SourceSyntaxError } from "./errors.ts";

/** The value in a JSON or YAML file. `file` gives the format, and names it in errors. */
export function parseData(file: string, text: string): unknown {
  const mistake = (problem: string, offset: number) => {
    const lines = text.slice(0, offset).split("\n");
    return new SourceSyntaxError(problem, {
      file,
      line: lines.length,
      column: (lines.at(-1)?.length ?? 0) + 1,
    });
  };
  const errors: ParseError[] = [];
  const document = /\.ya?ml$/i.test(file)
    ? parseDocument(text, { merge: true, prettyErrors: false })
    : undefined;
  if (document?.errors[0]) throw mistake(document.errors[0].message, document.errors[0].pos[0]);
  let value: unknown;
  try {
    value = document ? document.toJS() : parse(text, errors, { allowTrailingComma: true });
  } catch (error) {
    throw mistake(messageOf(error), 0);
  }
  if (errors[0])
    throw mistake(
      printParseErrorCode(errors[0].error)
        .replace(/\B(?=[A-Z])/g, " ")
        .toLowerCase(),
      errors[0].offset,
    );
  return value;
}
