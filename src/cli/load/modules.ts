// Imports the user's TypeScript or JavaScript with no build step, as an ES module or as CommonJS.
// Their "stepwell" is the running copy: a second one would have its own error classes and its own children.
import Module, { createRequire, register } from "node:module";
import { fileURLToPath, pathToFileURL } from "node:url";
import { register as registerEsm } from "tsx/esm/api";
import { ownEntry } from "./hooks.ts";

const require = createRequire(import.meta.url);
const OWN_FOLDER = fileURLToPath(new URL("../../", import.meta.url));

let hooked = false;

function hookRequire(): void {
  const native = require.extensions[".js"];
  require("tsx/cjs/api").register();
  // tsx would compile our modules to CommonJS, and so copy them. Node's own `require` shares them.
  const compiling = require.extensions[".js"];
  require.extensions[".js"] = (module, file) =>
    (file.startsWith(OWN_FOLDER) ? native : compiling)(module, file);

  const loader = Module as unknown as { _load(request: string, ...rest: unknown[]): unknown };
  const load = loader._load;
  loader._load = (request, ...rest) => {
    const entry = ownEntry(request);
    return load.call(loader, entry ? require.resolve(entry) : request, ...rest);
  };
}

/** What the file exports, by name. */
export async function importFile(path: string): Promise<Record<string, unknown>> {
  if (!hooked) {
    hooked = true;
    process.setSourceMapsEnabled(true);
    registerEsm();
    register("./hooks.js", import.meta.url);
    hookRequire();
  }
  const exported = await import(pathToFileURL(path).href);
  // Node hands over the exports of CommonJS as the default.
  const common = require.cache[path]?.exports;
  if (common === undefined) return exported;
  return common.__esModule ? common : { ...common, default: common };
}
