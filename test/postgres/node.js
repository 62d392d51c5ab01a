// A node in a process of its own: node.js <name> <engine options as JSON> [URL of the application's database]
// It prints what its bodies do. With a name of "doomed", the step "a" ends only when it is aborted
// or, for the input 0, when the process is thawed.
import { once } from "node:events";
import { writeSync } from "node:fs";
import pg from "pg";
import { createEngine, defineWorkflow } from "stepwell";

const [name, options, appUrl] = process.argv.slice(2);
const say = (text) => writeSync(1, `${text}\n`);
const pool = new pg.Pool({ connectionString: appUrl }).on("error", () => {});

async function a(n, signal) {
  say(`a ${n}`);
  signal.addEventListener("abort", () => say(`aborted ${n}`));
  if (name === "doomed") await (n === 0 ? once(process, "SIGCONT") : once(signal, "abort"));
  return name;
}

const workflow = (meta, middle) =>
  defineWorkflow({
    meta,
    async run(wf, n) {
      await wf.do("before", () => say(`before ${n}`));
      return [await middle(wf, n), await wf.do("b", () => say(`b ${n}`) && name)];
    },
  });

const workflows = [
  workflow({ name: "plain" }, (wf, n) => wf.do("a", { retries: { limit: 0 } }, ({ signal }) => a(n, signal))),
  workflow({ name: "books" }, (wf, n) =>
    wf.transaction("a", pool, async (tx, { signal }) => {
      await tx.query("insert into books values ($1, $2)", [n, name]);
      return a(n, signal);
    }),
  ),
  workflow({ name: "busy" }, (wf, ms) =>
    wf.do("a", () => {
      say(`a ${ms}`);
      if (name === "doomed") Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, ms);
      return name;
    }),
  ),
];

await createEngine({ ...JSON.parse(options), workflows });
say("ready");
