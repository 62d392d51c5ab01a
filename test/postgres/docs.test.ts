import { describe, test } from "vitest";
import { createDatabase } from "../../scripts/postgres.js";
import { runPage } from "../support/docs.ts";
import { hasPostgres, postgresUrl } from "../support/stores.ts";

const withDatabase = async () => ({ env: { DATABASE_URL: await createDatabase(await postgresUrl()) } });

describe.runIf(hasPostgres)("the code does what the page says", { timeout: 120_000 }, () => {
  test("on deploying", async () => runPage("docs/deploy.md", await withDatabase()));
  test("on transactions", async () => runPage("docs/transactions.md", await withDatabase()));
});
