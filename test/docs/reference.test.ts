import { existsSync, readdirSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, test } from "vitest";
import { ROOT } from "../support/cli.ts";

const read = (path) => readFileSync(join(ROOT, path), "utf8");
const filesIn = (folder, ending) =>
  readdirSync(join(ROOT, folder), { recursive: true })
    .filter((name) => name.endsWith(ending))
    .map((name) => join(folder, name));
const pages = filesIn("docs", ".md");

test("the page of errors lists every code", () => {
  const source = filesIn("src", ".ts").map(read).join("\n");
  const codes = new Set(
    [...source.matchAll(/(?:StepwellError\(|super\(|failure\(\s*"\w+",)\s*"([a-z_]+)"/g)].map(
      ([, code]) => code,
    ),
  );
  const listed = read("docs/errors.md");
  expect(codes.size).toBeGreaterThan(50);
  expect([...codes].filter((code) => !listed.includes(`\`${code}\``))).toEqual([]);
});

test("the README lists every page", () => {
  expect(pages.filter((page) => !read("README.md").includes(`](${page})`))).toEqual([]);
});

test("every link between pages leads to a file", () => {
  const broken = ["README.md", "CONTRIBUTING.md", ...pages].flatMap((page) =>
    [...read(page).matchAll(/\]\((?!https?:|#)([^)#\s]+)/g)]
      .filter(([, to]) => !existsSync(join(ROOT, dirname(page), to)))
      .map(([, to]) => `${page}: ${to}`),
  );
  expect(broken).toEqual([]);
});
