import { parse } from "node:path";
import { check } from "../../definitions/compile.ts";
import { DefinitionFile } from "../../definitions/definition-file.ts";
import { MAX_DEFINITION_BYTES } from "../../definitions/limits.ts";
import { checkKeys, checkName } from "../../values/check.ts";
import { readData } from "./data.ts";

/** Spacing and comments do not count towards a definition's limit. */
const MAX_FILE_BYTES = 4 * MAX_DEFINITION_BYTES;

/** A file holds the document, whose id is then the file's name, or `{ id, body }`. */
export async function loadDefinition(path: string): Promise<DefinitionFile> {
  const data = await readData(path, MAX_FILE_BYTES);
  const wrapped = "body" in Object(data);
  if (wrapped) checkKeys(data, "The file", ["id", "body"]);
  const { id = parse(path).name, body } = wrapped
    ? (data as { id?: unknown; body: unknown })
    : { body: data };
  return new DefinitionFile(checkName(id, "The definition's id"), (await check(body)).body as object);
}
