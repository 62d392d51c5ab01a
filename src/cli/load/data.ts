// JSON, YAML and TOML files. A mistake is named by its line and column.
import { messageOf, StepwellError } from "../../values/errors.ts";
import { readText } from "../read.ts";

async function parseJson(text: string): Promise<unknown> {
  const { parse, printParseErrorCode } = await import("jsonc-parser");
  const errors: Parameters<typeof parse>[1] = [];
  const value = parse(text, errors, { allowTrailingComma: true });
  if (!errors[0]) return value;
  const lines = text.slice(0, errors[0].offset).split("\n");
  const problem = printParseErrorCode(errors[0].error).replace(
    /\B[A-Z]/g,
    (first) => ` ${first.toLowerCase()}`,
  );
  throw new Error(`${problem} at line ${lines.length}, column ${(lines.at(-1)?.length ?? 0) + 1}.`);
}

export async function readData(path: string, maxBytes?: number): Promise<unknown> {
  const text = await readText(path, maxBytes);
  try {
    if (/\.toml$/i.test(path)) return (await import("smol-toml")).parse(text);
    if (/\.ya?ml$/i.test(path)) return (await import("yaml")).parse(text, { merge: true, logLevel: "error" });
    return await parseJson(text);
  } catch (cause) {
    throw new StepwellError("invalid_syntax", `${path} has a syntax error: ${messageOf(cause)}`, { cause });
  }
}
