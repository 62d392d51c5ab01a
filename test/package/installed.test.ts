// The package as `npm pack` makes it, in a project elsewhere that has only its declared dependencies.
// Those are linked from this checkout, since compiling better-sqlite3 can take minutes.
import { execFileSync } from "node:child_process";
import {
  chmodSync,
  copyFileSync,
  existsSync,
  mkdirSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  rmSync,
  symlinkSync,
} from "node:fs";
import { createRequire } from "node:module";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { beforeAll, expect, test } from "vitest";
import { ROOT, startProcess, writeFiles } from "../support/cli.ts";

const manifest = JSON.parse(readFileSync(join(ROOT, "package.json"), "utf8"));
const entries = Object.keys(manifest.exports)
  .filter((entry) => entry !== "./package.json")
  .map((entry) => `stepwell${entry.slice(1)}`);
const cwd = mkdtempSync(join(tmpdir(), "stepwell-"));
const installed = join(cwd, "node_modules/stepwell");

function link(name) {
  const places = createRequire(import.meta.url).resolve.paths(name);
  const path = join(cwd, "node_modules", name);
  mkdirSync(dirname(path), { recursive: true });
  if (!existsSync(path)) symlinkSync(places.map((place) => join(place, name)).find(existsSync), path);
}

beforeAll(() => {
  const packed = execFileSync("npm", ["pack", "--ignore-scripts", "--silent", "--pack-destination", cwd], {
    cwd: ROOT,
    encoding: "utf8",
  });
  mkdirSync(installed, { recursive: true });
  execFileSync("tar", ["-xzf", join(cwd, packed.trim()), "--strip-components=1", "-C", installed]);
  // A bare `tsc` may have been the last to write `dist`.
  execFileSync(process.execPath, ["scripts/bundle.js", join(installed, "dist")], { cwd: ROOT });
  for (const name of [...Object.keys(manifest.dependencies), "typebox", "@types/node"]) link(name);
  copyFileSync(join(import.meta.dirname, "consumer.ts"), join(cwd, "consumer.ts"));
  writeFiles(cwd, { "package.json": '{ "type": "module" }' });
  return () => rmSync(cwd, { recursive: true });
});

const run = (command, ...args) => startProcess(command, args, { cwd }).ended;

test("the library runs a workflow, and lets the process end", async () => {
  const script = 'import { main } from "./consumer.ts"; console.log(JSON.stringify(await main()));';
  const { code, json } = await run(process.execPath, "--import", "tsx", "--input-type=module", "-e", script);
  expect([code, json]).toEqual([0, { total: 6, currency: "EUR" }]);
});

test("the command runs a TypeScript file", async () => {
  const bin = join(installed, manifest.bin.stepwell);
  chmodSync(bin, 0o755);
  const { json } = await run(bin, "run", "consumer.ts", "--input", '{"prices":[1,2]}');
  expect(json).toEqual({ total: 3, currency: "EUR" });
});

test("every entry point gives require the very module that import gets", async () => {
  const script = `for (const entry of ${JSON.stringify(entries)})
    import(entry).then((imported) => assert.deepStrictEqual({ ...require(entry) }, { ...imported }));`;
  expect(await run(process.execPath, "-e", script)).toMatchObject({ code: 0, stderr: "" });
});

test("the modules that hold other projects' code load without those projects, and credit them", async () => {
  const dist = join(installed, "dist");
  const holders = readdirSync(dist, { recursive: true })
    .map((name) => join(dist, name))
    .filter((path) => path.endsWith(".js") && readFileSync(path, "utf8").includes("THIRD-PARTY"));
  const script = holders.map((path) => `import ${JSON.stringify(path)};`).join("");
  expect(holders).toContain(join(dist, "agents/mcp.js"));
  expect(await run(process.execPath, "--input-type=module", "-e", script)).toMatchObject({ code: 0 });
  expect(readFileSync(join(dist, "THIRD-PARTY.txt"), "utf8")).toMatch(/^@modelcontextprotocol\/sdk \d/m);
});

test("importing stepwell loads no package that only some features need", async () => {
  writeFiles(cwd, {
    "hooks.js": `import { writeSync } from "node:fs";
      export function resolve(name, context, next) {
        if (!/^(\\.|node:|file:)/.test(name)) writeSync(1, name + " ");
        return next(name, context);
      }`,
    "app.js": `(await import("node:module")).register("./hooks.js", import.meta.url);
      await import("stepwell");`,
  });
  const { stdout } = await run(process.execPath, "app.js");
  expect(new Set(stdout.match(/\S+/g))).toEqual(
    new Set(["stepwell", "devalue", "tinyqueue", "jsonc-parser"]),
  );
});

test("the types of every entry point are whole, and open to CommonJS", async () => {
  const imports = entries.map((entry, index) => `export * as entry${index} from "${entry}";`);
  const misuse = ['import { createEngine } from "stepwell";', "// @ts-expect-error", "createEngine(1);"];
  writeFiles(cwd, { "common.cts": [...imports, ...misuse].join("\n") });
  // Without skipLibCheck, so a type that needs a package which users lack is an error.
  const flags = "--noEmit --strict --module node16 --types node common.cts".split(" ");
  expect(await run(join(ROOT, "node_modules/.bin/tsc"), ...flags)).toMatchObject({ code: 0, stdout: "" });
});

test("types flow from a schema to run, start and wait", async () => {
  const flags = "--noEmit --strict --skipLibCheck --module nodenext --types node consumer.ts".split(" ");
  expect(await run(join(ROOT, "node_modules/.bin/tsc"), ...flags)).toMatchObject({ code: 0, stdout: "" });
});
