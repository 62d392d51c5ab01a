import { StepwellError } from "../values/errors.ts";
import type { Position } from "./graph.ts";

export class SourceSyntaxError extends StepwellError implements Position {
  override name = "SourceSyntaxError";
  readonly file: string;
  readonly line: number;
  readonly column: number;

  constructor(problem: string, { file, line, column }: Position) {
    super("syntax_error", `${file}:${line}:${column}: ${problem}`);
    this.file = file;
    this.line = line;
    this.column = column;
  }
}
