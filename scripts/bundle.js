// What the source imports from `devDependencies` is built into `dist`. Those are protocol SDKs, of which we use a small
// part, and whose packages bring web frameworks and several copies of themselves. Usage: bundle.js [folder]
import { readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { build } from "esbuild";

const [outdir = "dist"] = process.argv.slice(2);
const read = (path) => readFileSync(path, "utf8");
const { dependencies, peerDependencies, devDependencies } = JSON.parse(read("package.json"));
const external = Object.keys({ ...dependencies, ...peerDependencies });
const bundled = Object.keys(devDependencies).filter((name) => !external.includes(name));
const importsBundled = new RegExp(`(from |import\\()"(${bundled.join("|")})[/"]`);

/** Each of our own modules stays one file, as `tsc` left it. */
const ownModules = {
  name: "own modules",
  setup({ onResolve }) {
    onResolve({ filter: /^[.#]/ }, ({ kind, importer, path }) => {
      if (kind !== "entry-point" && importer.endsWith(".ts"))
        return { path: path.replace(/\.ts$/, ".js"), external: true };
    });
  },
};

rmSync(join(outdir, "bundled"), { recursive: true, force: true });
const { metafile } = await build({
  entryPoints: readdirSync("src", { recursive: true })
    .map((name) => join("src", name))
    .filter((path) => path.endsWith(".ts") && importsBundled.test(read(path))),
  outbase: "src",
  outdir,
  chunkNames: "bundled/[hash]",
  bundle: true,
  splitting: true,
  platform: "node",
  format: "esm",
  mainFields: ["module", "main"],
  conditions: ["module"],
  external,
  plugins: [ownModules],
  metafile: true,
  banner: {
    js: `// This file holds code of other projects: see THIRD-PARTY.txt in dist.
import { createRequire as bundledRequire } from "node:module";
const require = bundledRequire(import.meta.url);`,
  },
});

const folders = Object.values(metafile.outputs)
  .flatMap(({ inputs }) => Object.keys(inputs))
  .flatMap((path) => /.*node_modules\/(?:@[^/]+\/)?[^/]+/.exec(path) ?? []);
const notices = [...new Set(folders)].sort().map((folder) => {
  const { name, version } = JSON.parse(read(join(folder, "package.json")));
  const files = readdirSync(folder).filter((file) => /^(licen[cs]e|notice)/i.test(file));
  if (files.length === 0) throw new Error(`${name} has no licence file, so it cannot be bundled.`);
  return [`${name} ${version}`, ...files.map((file) => read(join(folder, file)))].join("\n\n");
});
writeFileSync(join(outdir, "THIRD-PARTY.txt"), notices.join(`\n${"=".repeat(80)}\n\n`));
