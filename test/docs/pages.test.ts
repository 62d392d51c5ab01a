// Every page with code is run: here, unless a test that sets something up for it calls `runPage("docs/name.md"`.
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { ROOT } from "../support/cli.ts";
import { blocksOf, isRunnable, runPage } from "../support/docs.ts";

const read = (path) => readFileSync(join(ROOT, path), "utf8");
const under = (folder, ending) =>
  readdirSync(join(ROOT, folder), { recursive: true, encoding: "utf8" })
    .filter((name) => name.endsWith(ending))
    .map((name) => `${folder}/${name}`);

const tests = under("test", ".test.ts").map(read).join("\n");
const pages = [...readdirSync(ROOT).filter((name) => name.endsWith(".md")), ...under("docs", ".md")].filter(
  (page) => blocksOf(read(page)).some(isRunnable) && !tests.includes(`runPage("${page}"`),
);

test.for(pages)("the code in %s does what the page says", { timeout: 120_000 }, async (page) => {
  await runPage(page);
});

test.for([
  ["prints something else", '```js\nconsole.log("one")\n```\n\n```text\ntwo\n```\n', /page\.md:1/],
  ["exits with another code", "```console\n$ false\n```\n", /page\.md:1: false/],
  ["holds a file that nothing runs", "```ts\n// unused.ts\nexport {};\n```\n", /nothing runs unused\.ts/],
  ["does not type-check", '```ts\nconst count: number = "one";\n```\n', /TS2322/],
])("a page fails when it %s", async ([, markdown, message]) => {
  await expect(runPage("page.md", { markdown })).rejects.toThrow(message);
});
