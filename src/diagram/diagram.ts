import { readFile } from "node:fs/promises";
import { basename, extname, relative, resolve } from "node:path";
import { checkName } from "../values/check.ts";
import { parseData } from "../values/data/parse.ts";
import { messageOf, StepwellError } from "../values/errors.ts";
import { decodeText } from "../values/text.ts";
import { drawDefinition } from "./definition.ts";
import { SourceSyntaxError } from "./errors.ts";
import type { Diagram } from "./graph.ts";
import { drawSource } from "./source/discover.ts";

export interface DiagramOptions {
  /** Positions name files relative to this folder. The default is the working directory. */
  root?: string;
}

/** Draws each workflow in a source file, or a JSON or YAML definition. Nothing in the file is run. */
export async function diagram(file: string, { root = process.cwd() }: DiagramOptions = {}): Promise<Diagram> {
  const path = resolve(file);
  const extension = extname(path);
  const isData = /^\.(jsonc?|ya?ml)$/i.test(extension);
  // Source is read as Node reads it, which takes any bytes.
  const text = await readFile(path)
    .then((bytes) => (isData ? decodeText(bytes) : new TextDecoder().decode(bytes)))
    .catch((cause) => {
      throw new StepwellError("unreadable_file", `Cannot read ${file}: ${messageOf(cause)}`, { cause });
    });
  if (!isData) return drawSource(path, text, root);

  const shown = relative(root, path);
  const data = await parseData(
    path,
    text,
    (problem, at) => new SourceSyntaxError(problem, { file: shown, ...at }),
  );
  // A file holds the definition, which then takes the file's name, or `{ id, body }`.
  const { id = basename(path, extension), body = data } = Object(data) as { id?: unknown; body?: unknown };
  return { workflows: [drawDefinition(checkName(id, "The definition's id"), body)], warnings: [] };
}
