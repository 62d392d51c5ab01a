// Writes docs/definition.schema.json from the shapes that definitions are checked against.
import { execFileSync } from "node:child_process";
import { writeFileSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { definitionJsonSchema } from "../dist/definitions/schema.js";

const file = fileURLToPath(new URL("../docs/definition.schema.json", import.meta.url));
writeFileSync(file, JSON.stringify(definitionJsonSchema(), null, 2));
execFileSync("npx", ["biome", "format", "--write", file]);
