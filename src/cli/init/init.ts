// `stepwell init`.
import { mkdir, writeFile } from "node:fs/promises";
import { createRequire } from "node:module";
import { dirname, join, resolve } from "node:path";
import { toMs } from "../../values/duration.ts";
import { messageOf, StepwellError } from "../../values/errors.ts";
import type { SharedOptions } from "../options.ts";
import { note, print, printResult } from "../output.ts";
import { shellWord } from "../text.ts";
import { starter } from "./starter.ts";

const require = createRequire(import.meta.url);

/** False if the file is there already. */
async function create(path: string, text: string): Promise<boolean> {
  try {
    await mkdir(dirname(path), { recursive: true });
    await writeFile(path, text, { flag: "wx" });
    return true;
  } catch (cause) {
    const { code, syscall } = cause as NodeJS.ErrnoException;
    if (code === "EEXIST" && syscall === "open") return false;
    throw new StepwellError(
      "invalid_argument",
      `Cannot write ${path}: ${messageOf(cause)}. Choose another folder.`,
    );
  }
}

export async function init(folder: string, options: SharedOptions & { retention?: string }): Promise<void> {
  const { retention = false } = options;
  if (retention !== false) toMs(retention, "--retention");
  const { dependencies } = require("stepwell/package.json");
  const home = dirname(require.resolve("stepwell/package.json"));
  // Stepwell is in no registry, so the project gets this copy. One in its own node_modules would be linked to itself.
  const stepwell = home === resolve(folder, "node_modules/stepwell") ? undefined : `file:${home}`;
  const created: string[] = [];
  const kept: string[] = [];
  for (const [name, text] of Object.entries(starter({ stepwell, tsx: dependencies.tsx, retention })))
    ((await create(join(folder, name), text)) ? created : kept).push(name);
  printResult(options, { created, kept }, () => {
    for (const name of created) print(`created  ${join(folder, name)}`);
    for (const name of kept) print(`kept     ${join(folder, name)}`);
    const steps = [
      ...(folder === "." ? [] : [`cd ${shellWord(folder)}`]),
      "stepwell run workflows/order.ts",
      "stepwell dev",
    ];
    note(`\nNext:\n${steps.map((step) => `  ${step}\n`).join("")}`);
    if (!stepwell && created.includes("package.json"))
      note("package.json does not say where Stepwell came from. Add it: npm install <git URL or tarball>");
    if (kept.includes(".gitignore")) note("Runs are kept in .stepwell/. Add it to .gitignore.");
    if (retention === false) note("Ended runs are kept for ever. `retention` in app.ts changes that.");
  });
}
