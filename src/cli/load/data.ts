// JSON, YAML and TOML files. A mistake is named by its line and column.
import { encode } from "../../values/codec.ts";
import { parseData } from "../../values/data/parse.ts";
import { messageOf, StepwellError } from "../../values/errors.ts";
import { readText } from "../read.ts";

export async function readData(path: string, maxBytes?: number): Promise<unknown> {
  const text = await readText(path, maxBytes);
  const refusal = (problem: string) =>
    new StepwellError("invalid_syntax", `${path} has a syntax error${problem}`);
  if (!/\.toml$/i.test(path))
    return parseData(path, text, (problem, at) =>
      refusal(` at line ${at.line}, column ${at.column}: ${problem}`),
    );
  try {
    const value = (await import("smol-toml")).parse(text);
    // Dotted keys nest without the parser's limit.
    encode(value, "It");
    return value;
  } catch (cause) {
    throw refusal(`: ${messageOf(cause)}`);
  }
}
