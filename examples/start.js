// `npm start`: imports this repository's lockfile with `stepwell run`, going on with the last run if it was cut off.
import { relative } from "node:path";
import { fileURLToPath } from "node:url";
import { createEngine } from "stepwell";

const pathTo = (path) => relative(".", fileURLToPath(new URL(path, import.meta.url)));

const engine = await createEngine();
const [last] = (await engine.runs.list({ workflow: "import", limit: 1 })).runs;
await engine.close();

const isCutOff = last?.status === "running" || last?.status === "cancelled";
const args = [
  "run",
  pathTo("import/workflow.ts"),
  ...(isCutOff ? ["--continue", last.runId] : [pathTo("../package-lock.json")]),
];

console.error(`$ npx stepwell ${args.join(" ")}

Stop it at any moment, with Ctrl-C or \`kill -9 ${process.pid}\`, and run \`npm start\` again.
It goes on from where it was, and no finished step runs twice. \`npx stepwell runs\` lists the runs.
`);

process.argv.splice(2, Infinity, ...args);
await import("../dist/cli/main.js");
