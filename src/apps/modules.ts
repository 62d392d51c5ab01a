// Reads an app's modules without running them, so that a slip never takes a live app down.
import { execFile } from "node:child_process";
import { isBuiltin } from "node:module";
import { dirname, join } from "node:path/posix";
import { invalid } from "../values/check.ts";
import { messageOf, quote } from "../values/errors.ts";
import { decodeText } from "../values/text.ts";

/** By the Node that will run it, whose grammar may be older than a parser's. */
function checkSyntax(path: string, source: Buffer): Promise<void> {
  return new Promise((resolve, reject) => {
    const args = ["--input-type=module", "--check"];
    const child = execFile(process.execPath, args, { env: {} }, (error, _, stderr) => {
      if (!error) return resolve();
      const line = /^\[stdin\]:(\d+)/.exec(stderr)?.[1] ?? "?";
      const why = /^SyntaxError: (.*)$/m.exec(stderr)?.[1] ?? "it could not be parsed";
      reject(invalid(`${path} is not a JavaScript module. Line ${line}: ${why}.`));
    });
    child.stdin?.on("error", () => {}).end(source);
  });
}

async function linksOf(path: string, source: Buffer) {
  const { parseSync } = await import("oxc-parser");
  let text: string;
  try {
    text = decodeText(source);
  } catch (error) {
    throw invalid(`${path} cannot be read. ${messageOf(error)}`);
  }
  const { module, errors } = parseSync(path, text, { sourceType: "unambiguous" });
  const [error] = errors;
  if (error) throw invalid(`${path} is not a JavaScript module: ${error.message}.`);
  const exported = module.staticExports.flatMap(({ entries }) => entries);
  return {
    imports: [...module.staticImports, ...exported].flatMap(
      ({ moduleRequest }) => moduleRequest?.value ?? [],
    ),
    hasDefault: exported.some(
      ({ exportName }) => exportName.kind === "Default" || exportName.name === "default",
    ),
  };
}

/** `server` is one of `files`, which are by path. */
export async function checkModules(server: string, files: Map<string, Buffer>): Promise<void> {
  await checkSyntax(server, files.get(server) as Buffer);
  const reached = new Set([server]);
  for (const path of reached) {
    const { imports, hasDefault } = await linksOf(path, files.get(path) as Buffer);
    if (path === server && !hasDefault)
      throw invalid(`${server} has no default export. Give it \`export default { fetch(request, env) }\`.`);
    // The rest are Node's own, or the app's package.json says where they lead.
    for (const name of imports.filter((name) => !isBuiltin(name) && !/^(#|data:)/.test(name))) {
      const target = /^\.\.?\//.test(name) ? join(dirname(path), name.replace(/[?#].*/, "")) : undefined;
      if (target === undefined || !files.has(target))
        throw invalid(
          `${path} imports ${quote(name)}, which is not among the app's files. Give a file's whole path, and bundle any package.`,
        );
      if (/\.m?js$/.test(target)) reached.add(target);
    }
  }
}
