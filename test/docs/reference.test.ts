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

const MAKES_ERROR =
  /(?:(?:StepwellError|instanceError|flowFailure|super)\(|failure\(\s*"\w+",|\{ error:)\s*"([a-z_]+)"/g;

test("the page of errors lists every code, and no other", () => {
  const source = filesIn("src", ".ts").map(read).join("\n");
  const codes = new Set(
    [...source.matchAll(MAKES_ERROR)].map(([call, code]) =>
      call.startsWith("instance") ? `instance.${code}` : code,
    ),
  );
  const listed = read("docs/errors.md");
  expect(codes.size).toBeGreaterThan(50);
  expect([...codes].filter((code) => !listed.includes(`\`${code}\``))).toEqual([]);
  const rows = [...listed.matchAll(/^\|[^|]*/gm)].join();
  const stale = [...rows.matchAll(/`(?:instance\.)?(\w+)`/g)].filter(
    ([, code]) => !source.includes(`"${code}"`),
  );
  expect(stale.map(([code]) => code)).toEqual([]);
});

test("the README lists every page", () => {
  expect(pages.filter((page) => !read("README.md").includes(`](${page})`))).toEqual([]);
});

const prose = (page) => read(page).replace(/^```[\s\S]*?^```$/gm, "");
const anchorsOf = (page) =>
  [...prose(page).matchAll(/^#+ (.*)/gm)].map(([, title]) =>
    title
      .toLowerCase()
      .replace(/[^\w -]/g, "")
      .replaceAll(" ", "-"),
  );

test("every link between pages leads to a file, and to its heading", () => {
  const broken = ["README.md", "CONTRIBUTING.md", "CHANGELOG.md", "bench/README.md", ...pages].flatMap(
    (page) =>
      [...prose(page).matchAll(/\]\((?!https?:)([^)#\s]*)(?:#([^)]*))?\)/g)]
        .filter(([, file, anchor]) => {
          const target = file ? join(dirname(page), file) : page;
          return !existsSync(join(ROOT, target)) || (anchor && !anchorsOf(target).includes(anchor));
        })
        .map(([link]) => `${page}: ${link}`),
  );
  expect(broken).toEqual([]);
});
