import { readFile } from "node:fs/promises";
import { basename, extname, relative, resolve } from "node:path";
import { messageOf, StepwellError } from "../values/errors.ts";
import { drawDefinition } from "./definition.ts";
import type { Diagram } from "./graph.ts";
import { drawSource } from "./source/discover.ts";

export interface DiagramOptions {
  /** Positions name files relative to this folder. The default is the working directory. */
  root?: string;
}

/** Draws each workflow in a source file, or a JSON or YAML definition. Nothing in the file is run. */
export async function diagram(file: string, { root = process.cwd() }: DiagramOptions = {}): Promise<Diagram> {
  const path = resolve(file);
  const text = new TextDecoder().decode(
    await readFile(path).catch((cause) => {
      throw new StepwellError("unreadable_file", `Cannot read ${file}: ${messageOf(cause)}`, { cause });
    }),
  );
  const extension = extname(path);
  if (!/^\.(jsonc?|ya?ml)$/i.test(extension)) return drawSource(path, text, root);

  const { parseData } = await import("./data.ts");
  const data = parseData(relative(root, path), text);
  // A file holds the definition, which then takes the file's name, or `{ id, body }`.
  const { id = basename(path, extension), body = data } = Object(data) as { id?: unknown; body?: unknown };
  return { workflows: [drawDefinition(String(id), body)], warnings: [] };
}
