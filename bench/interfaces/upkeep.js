// Commands that look after a store and its code. features.js says what an entry holds.
import { randomBytes } from "node:crypto";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { copyFile } from "../../dist/store/sqlite/upkeep.js";
import { STORE } from "./reading.js";
import { range } from "./workflows.js";

const WORKFLOWS = fileURLToPath(new URL("workflows.js", import.meta.url));

function sourceOf(site, count) {
  const file = join(site.folder, "drawn.ts");
  const steps = range(count).map((n) => `if (input > ${n}) await wf.do("step ${n}", () => ${n});`);
  const run = `async run(wf, input: number) { ${steps.join("\n")} }`;
  writeFileSync(
    file,
    `import { defineWorkflow } from "stepwell";\nexport default defineWorkflow({ meta: { name: "drawn" }, ${run} });`,
  );
  return file;
}

export default [
  {
    name: "check",
    size: [200, "unfinished runs"],
    linear: true,
    given: (site, n) =>
      site.kept("unfinished", () => site.allWaiting(n, () => ({ workflow: "waiter", input: "never" }))),
    cli: () => ["check", WORKFLOWS],
    check: ({ checked, blocked }, n) => checked >= n && blocked.length === 0,
  },
  {
    name: "diagram",
    size: [30, "steps"],
    linear: true,
    given: sourceOf,
    cli: (file) => ["diagram", file],
    prints: /step 2\b/,
  },
  {
    name: "erase",
    size: STORE,
    // SQLite's file is rewritten, so that no copy of the data is left in it.
    linear: true,
    given: (site) => site.ended("echo", "private", { subject: site.name("person") }),
    api: ({ subjects }, { subject }) => subjects.erase(subject),
    check: ({ runsErased }) => runsErased === 1,
  },
  {
    name: "doctor",
    size: STORE,
    linear: true,
    cli: () => ["doctor"],
    check: ({ findings }) => findings.length > 3,
  },
  {
    name: "backup",
    size: STORE,
    linear: true,
    given: (site) => join(site.folder, site.name("backup")),
    cli: (folder) => ["backup", folder],
    check: ({ files }) => files.length === 1,
  },
  {
    name: "copy to Postgres",
    size: STORE,
    linear: true,
    applies: ({ target }) => target !== undefined,
    // A store that has been copied is closed for good, so this is a backup of it.
    given(site) {
      const file = join(site.folder, site.name("moved.db"));
      copyFile(site.db, file);
      const to = new URL(site.target);
      to.searchParams.set("schema", `copy_${randomBytes(4).toString("hex")}`);
      return ["--db", file, "--to", to.href];
    },
    cli: (flags) => ["copy", ...flags],
    check: ({ runs }, n) => runs > n,
  },
];
