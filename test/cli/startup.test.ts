import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { cli, ROOT } from "../support/cli.ts";
import { tempDir } from "../support/stores.ts";

test("--help loads no engine, and no package but commander", async () => {
  // V8's coverage report lists every script that was loaded.
  const dir = tempDir();
  const { code, stdout } = await cli(["--help"], { env: { NODE_V8_COVERAGE: dir } });
  const urls = JSON.parse(readFileSync(join(dir, readdirSync(dir)[0]), "utf8")).result.map(({ url }) => url);
  const files = urls.filter((url) => url.startsWith("file:"));
  expect([code, stdout]).toEqual([0, expect.stringContaining("runs")]);
  expect(files).toContainEqual(expect.stringContaining(join(ROOT, "dist/cli/commands/run.js")));
  expect(files.filter((url) => !/\/node_modules\/commander\/|\/dist\/(cli|values)\//.test(url))).toEqual([]);
});
