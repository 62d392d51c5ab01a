import { expect, test } from "vitest";
import { briefError } from "../../src/cli/describe.ts";

test.each([
  [{ cause: { message: "socket", cause: { message: "other side closed" } } }, ": other side closed"],
  [{ cause: { message: "", code: "ECONNREFUSED" } }, ": ECONNREFUSED"],
  [{ cause: { message: "failed" } }, ""],
  [{}, ""],
])("an error on one line ends with its deepest cause: %j", (more, ending) => {
  expect(briefError({ name: "TypeError", message: "fetch failed", ...more })).toBe(
    `TypeError: fetch failed${ending}`,
  );
});
