// Imports the packages of an npm lockfile into a SQLite table, in batches, and counts their licences.
//
//   npx stepwell run examples/import/workflow.ts package-lock.json
import { readFile } from "node:fs/promises";
import { resolve } from "node:path";
import { defineWorkflow } from "stepwell";
import { z } from "zod";
import { countLicences, insert, type Package } from "./warehouse.ts";

const BATCH_SIZE = 40;

const Lockfile = z.object({
  packages: z.record(
    z.string(),
    z.object({ version: z.string().optional(), license: z.string().optional() }),
  ),
});

async function readPackages(file: string): Promise<Package[]> {
  const { packages } = Lockfile.parse(JSON.parse(new TextDecoder().decode(await readFile(file))));
  return Object.entries(packages)
    .filter(([path]) => path !== "")
    .map(([path, { version = null, license = "unstated" }]) => ({ path, version, licence: license }));
}

export default defineWorkflow({
  meta: { name: "import", description: "Import a lockfile's packages and count their licences" },
  input: z.object({ file: z.string(), into: z.string() }),
  prepare: ({ argv: [file = "package-lock.json", into = ".stepwell/packages.db"], cwd }) => ({
    file: resolve(cwd, file),
    into: resolve(cwd, into),
  }),

  async run(wf, { file, into }) {
    const packages = await wf.do("read the lockfile", { retries: { limit: 0 } }, () => readPackages(file));
    const batches = Array.from({ length: Math.ceil(packages.length / BATCH_SIZE) }, (_, index) =>
      packages.slice(index * BATCH_SIZE, (index + 1) * BATCH_SIZE),
    );

    let imported = 0;
    await wf.parallel(
      batches,
      async (batch, index) => {
        const inserted = await wf.do("insert batch", ({ attempt, signal }) => {
          // Staged, so that there is a retry to see.
          if (index === 1 && attempt === 1) throw new Error("the warehouse is busy");
          return insert(into, wf.runId, batch, signal);
        });
        imported += inserted;
        wf.progress(`${imported} of ${packages.length} packages`);
      },
      { concurrency: 3 },
    );

    return { imported, into, licences: await wf.do("count licences", () => countLicences(into, wf.runId)) };
  },
});
