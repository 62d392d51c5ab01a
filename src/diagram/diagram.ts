import { readFile } from "node:fs/promises";
import { basename, extname, relative, resolve } from "node:path";
import { messageOf, StepwellError } from "../values/errors.ts";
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
  const text = new TextDecoder().decode(
    await readFile(path).catch((cause) => {
      throw new StepwellError("unreadable_file", `Cannot read ${file}: ${messageOf(cause)}`, { cause });
    }),
  );
  const extension = extname(path);
  if (!/^\.(json|ya?ml)$/i.test(extension)) return drawSource(path, text, root);

  const { parseDocument } = await import("yaml");
  // YAML reads JSON too, and unlike JSON.parse it says where a mistake is.
  const document = parseDocument(text, { schema: /json/i.test(extension) ? "json" : "core" });
  const [error] = document.errors;
  if (error) {
    const { line = 1, col: column = 1 } = error.linePos?.[0] ?? {};
    throw new SourceSyntaxError(error.message.replace(/ at line \d.*/s, ""), {
      file: relative(root, path),
      line,
      column,
    });
  }
  return { workflows: [drawDefinition(basename(path, extension), document.toJS())], warnings: [] };
}
