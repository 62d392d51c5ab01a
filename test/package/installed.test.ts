// The package as `npm pack` makes it, in a project elsewhere that has only its declared dependencies.
// Those are linked from this checkout, since compiling better-sqlite3 can take minutes.
import { execFileSync } from "node:child_process";
import {
  chmodSync,
  copyFileSync,
  existsSync,
  mkdirSync,
  mkdtempSync,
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

test("every entry point loads", async () => {
  const entries = Object.keys(manifest.exports).filter((entry) => entry !== "./package.json");
  const script = entries.map((entry) => `import "stepwell${entry.slice(1)}";`).join("");
  expect(await run(process.execPath, "--input-type=module", "-e", script)).toMatchObject({
    code: 0,
    stderr: "",
  });
});

test("types flow from a schema to run, start and wait", async () => {
  const flags = "--noEmit --strict --skipLibCheck --module nodenext --types node consumer.ts".split(" ");
  expect(await run(join(ROOT, "node_modules/.bin/tsc"), ...flags)).toMatchObject({ code: 0, stdout: "" });
});
