// The one reader of JSON and YAML files, so that a file is drawn as it is run.
import type { Mistake } from "./mistakes.ts";

/** `file` gives the format. `refusal` makes the error for a problem. */
export async function parseData(
  file: string,
  text: string,
  refusal: (problem: string, place: { line: number; column: number }) => Error,
): Promise<unknown> {
  const mistake: Mistake = (problem, offset) => {
    const lines = text.slice(0, offset).split("\n");
    return refusal(problem, { line: lines.length, column: (lines.at(-1)?.length ?? 0) + 1 });
  };
  // YAML ends a line with any of these, and its parser only with the first two.
  text = text.replace(/\r\n?/g, "\n");
  return /\.ya?ml$/i.test(file)
    ? (await import("./yaml.ts")).parseYaml(text, mistake)
    : (await import("./jsonc.ts")).parseJsonc(text, mistake);
}
