import { readdirSync, statSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { openStore } from "../../src/store/open.ts";
import { tempDir } from "../support/stores.ts";

test("a path with the line ending of the file that it was in names one private file", async () => {
  const dir = tempDir();
  await (await openStore({ db: `${join(dir, "app.db")}\r` })).close();
  expect(readdirSync(dir)).toEqual(["app.db"]);
  expect(statSync(join(dir, "app.db")).mode & 0o777).toBe(0o600);
});

test.each(["~/app.db", "file:./app.db", "sqlite:app.db", " "])("%j is refused, not made a folder", (db) =>
  expect(openStore({ db, create: false })).rejects.toMatchObject({ code: "invalid_argument" }),
);
