// Runs the benchmark suites and prints their figures. See README.md.
import { execFileSync } from "node:child_process";
import { readdirSync } from "node:fs";
import { basename } from "node:path";
import { parseArgs } from "node:util";
import { CONTENDERS, WORKLOADS } from "./lib/names.js";
import { describeMachine, judge, note, table } from "./lib/report.js";

// The core suite goes first: the others take their peers' figures from it.
const SUITES = readdirSync(new URL("suites", import.meta.url))
  .map((file) => basename(file, ".js"))
  .sort((a, b) => (b === "core") - (a === "core"));

const USAGE = `Usage: node bench/run.js [suite...] [options]

Suites: ${SUITES.join(", ")} (all by default)

  --only NAME,...   Contenders: ${Object.keys(CONTENDERS).join(", ")}
  --workloads A,B   Workloads of the core suite: ${Object.keys(WORKLOADS).join(", ")}
  --rows PATTERN    Rows of the interfaces or data suite whose names match, such as "^list.*HTTP"
  --rounds N        Rounds for each figure (3)
  --quick           Small sizes, to see that a suite works
  --cpu-prof        Write a CPU profile of each measured process to the current folder
  --json            Print JSON instead of tables`;

function chosen(kind, given, known) {
  const unknown = given.find((name) => !known.includes(name));
  if (unknown !== undefined) throw new Error(`There is no ${kind} "${unknown}".`);
  return given.length > 0 ? known.filter((name) => given.includes(name)) : known;
}

function readOptions() {
  const [flag, list] = [{ type: "boolean" }, { type: "string", multiple: true, default: [] }];
  const { values, positionals } = parseArgs({
    allowPositionals: true,
    options: {
      only: list,
      workloads: list,
      rows: { type: "string", default: "" },
      rounds: { type: "string" },
      quick: flag,
      "cpu-prof": flag,
      json: flag,
      help: flag,
    },
  });
  const split = (lists) => lists.flatMap((names) => names.split(","));
  const rounds = Number(values.rounds ?? (values.quick ? 1 : 3));
  if (!Number.isInteger(rounds) || rounds < 1) throw new Error("--rounds takes a whole number above 0.");
  return {
    suites: chosen("suite", positionals, SUITES),
    contenders: chosen("contender", split(values.only), Object.keys(CONTENDERS)),
    workloads: chosen("workload", split(values.workloads), Object.keys(WORKLOADS)),
    rows: new RegExp(values.rows, "i"),
    rounds,
    quick: values.quick ?? false,
    cpuProfile: values["cpu-prof"],
    json: values.json,
    help: values.help,
  };
}

async function main(options) {
  execFileSync(process.execPath, ["scripts/ready.js"], {
    cwd: new URL("..", import.meta.url),
    stdio: ["ignore", 2, 2],
  });
  // Only now are the packages installed that this imports.
  const { Bench } = await import("./lib/bench.js");
  const bench = new Bench(options);
  const print = options.json ? () => {} : console.log;
  const machine = describeMachine();
  print(`${machine}${options.quick ? "\n\nA quick run: these figures mean nothing." : ""}`);

  const suites = [];
  for (const name of options.suites) {
    note(`Suite ${name}`);
    await bench.attempt(`Suite ${name}`, async () => {
      const { description, default: measure } = await import(`./suites/${name}.js`);
      const rows = (await measure(bench)).map(judge);
      suites.push({ name, description, rows });
      if (rows.length > 0) print(`\n## ${name}: ${description}\n\n${table(rows)}`);
    });
    await bench.cleanUp();
  }

  const { skipped, failures } = bench;
  for (const reason of skipped) print(`\nSkipped: ${reason}`);
  for (const failure of failures) print(`\nFailed: ${failure}`);
  if (options.json) {
    console.log(
      JSON.stringify({ machine, quick: options.quick, suites, skipped: [...skipped], failures }, null, 2),
    );
  }
  // A missed target is a figure to read; only a wrong result or a crash fails the command.
  if (failures.length > 0) process.exitCode = 1;
}

// Leave through "exit", whose handlers remove the temporary stores.
for (const signal of ["SIGINT", "SIGTERM"]) process.on(signal, () => process.exit(130));

let options;
try {
  options = readOptions();
} catch (error) {
  note(`${error.message}\n\n${USAGE}`);
  process.exit(2);
}
if (options.help) console.log(USAGE);
else await main(options);
