import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { ROOT } from "../support/cli.ts";

const read = (path) => readFileSync(join(ROOT, path), "utf8");
const entries = Object.keys(JSON.parse(read("package.json")).exports)
  .filter((entry) => entry !== "./package.json")
  .map((entry) => entry.slice(1));

test.for(entries)("the page of exports has exactly those of stepwell%s", (entry) => {
  const source = read(`src${entry}/index.ts`);
  expect(source, "Name each value that is exported.").not.toMatch(/^export (?!\{|type \{|type \*)/m);
  const exported = [...source.matchAll(/\{([^}]*)\}/g)].flatMap(([, names]) =>
    names.match(/\w+(?=\s*(,|$))/g),
  );

  const section = read("docs/exports.md")
    .split(/^## /m)
    .find((text) => text.startsWith(`\`stepwell${entry}\``));
  // In the first two columns, a name begins its cell or follows a comma.
  const listed = [...section.matchAll(/^\|[^|]*\|[^|]*/gm)].flatMap(([cells]) =>
    [...cells.replace(/`, with [^|]*/g, "`").matchAll(/[|,] +`(\w+)/g)].map(([, name]) => name),
  );
  expect(listed.toSorted()).toEqual(exported.toSorted());
});
