import { expect, test } from "vitest";
import { checkBundle } from "../../src/apps/bundle.ts";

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
