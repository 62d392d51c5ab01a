import { symlinkSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { checkBundle } from "../../src/apps/bundle.ts";
import { Folder } from "../../src/apps/folder.ts";
import { readApp } from "../../src/cli/apps/files.ts";
import { writeFiles } from "../support/cli.ts";
import { openEngine } from "../support/engine.ts";
import { tempDir } from "../support/stores.ts";

const APP = { "wirl.json": '{ "app": "shop", "server": "server.js" }', "server.js": "export default {};" };

const check = (files) =>
  checkBundle(
    Object.entries({ ...APP, ...files }).map(([path, text]) => ({
      path,
      content: Buffer.from(text).toString("base64"),
    })),
  );

test("takes files as people save them, and modules that import each other", async () => {
  const { manifest } = await check({
    "wirl.json": '\uFEFF{\r\n  // The shop\r\n  "app": "shop",\r\n  "server": "./server.js",\r\n}\r\n',
    "server.js": '\uFEFFimport "node:crypto";\r\nexport { default } from "./lib/café.js";',
    "lib/café.js":
      'import "../server.js"; import rates from "./rates.json" with { type: "json" }; export default {};',
    "lib/rates.json": "{}",
    "public/page.js": 'import "a-browser-package";',
  });
  expect(manifest).toMatchObject({ app: "shop", server: "server.js" });
});

test.each([
  [{ "wirl.json": '{\n"app": "shop"\n"server": "server.js" }' }, "Line 3, column 1"],
  [{ "wirl.json": '{ "app": "shop", "server": "server.js", "app": "other" }' }, '"app"'],
  [{ "server.js": "" }, "no default export"],
  [{ "server.js": Buffer.from('export default "café";', "latin1") }, "not UTF-8"],
  [{ "server.js": 'import "hono"; export default {};' }, 'server.js imports "hono"'],
  [
    { "server.js": 'export { default } from "./a.js";', "a.js": 'export * from "./b";' },
    'a.js imports "./b"',
  ],
  [
    { "server.js": 'import "./a.js"; export default {};', "a.js": "export const = 1;" },
    "a.js is not a JavaScript module",
  ],
])("refuses an app that could not load, naming the cause (%#)", async (files, cause) => {
  await expect(check(files)).rejects.toThrow(cause);
});

const pathsIn = (dir) => readApp(dir, join(dir, "store")).map(({ path }) => path);

test("a deploy leaves out a store and an apps' folder, whatever their names", async () => {
  const dir = tempDir();
  writeFiles(dir, { ...APP, ".env": "KEY=1", "old.sqlite3": "", "notes-wal": "text" });
  await openEngine({ db: join(dir, "store"), workflows: [] });
  new Folder(join(dir, "hosted")).settle();
  expect(pathsIn(dir).sort()).toEqual(["notes-wal", "server.js", "wirl.json"]);
});

test.each(["../secrets", "../secrets/key", ".env", "..", ".", "hosted/node.key"])(
  "a deploy does not follow a link to %s",
  (target) => {
    const root = tempDir();
    const dir = join(root, "app");
    writeFiles(root, { "secrets/key": "secret" });
    writeFiles(dir, { ...APP, ".env": "KEY=1", "hosted/node.key": "secret" });
    symlinkSync(target, join(dir, "data"));
    expect(() => pathsIn(dir)).toThrow(/data is a link/);
  },
);

test("a deploy follows a link to the folder itself, and one to what it takes anyway", () => {
  const root = tempDir();
  writeFiles(join(root, "app"), { ...APP, "v2/a.js": "" });
  symlinkSync("app", join(root, "current"));
  symlinkSync("server.js", join(root, "app/main.js"));
  symlinkSync("v2", join(root, "app/lib"));
  const paths = ["lib/a.js", "main.js", "server.js", "v2/a.js", "wirl.json"];
  expect(pathsIn(join(root, "current")).sort()).toEqual(paths);
});
