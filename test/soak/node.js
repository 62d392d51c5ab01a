// One node of the soak: node.js <url> <file for effects> <lease in ms> <clock error in ms>
import { openSync, writeSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import pg from "pg";

const [url, file, leaseMs, skewMs] = process.argv.slice(2);
const trueNow = Date.now;
Date.now = () => trueNow() + Number(skewMs);
process.on("disconnect", () => process.exit());

const { createEngine } = await import("stepwell");
const { soakWorkflows } = await import("./workflows.js");
const effects = openSync(file, "a");
const pool = new pg.Pool({ connectionString: url, max: 4 }).on("error", () => {});
const workflows = soakWorkflows((effect) => writeSync(effects, `${JSON.stringify(effect)}\n`), pool);
const onError = (error) => error.code === "store_unavailable" || process.send({ error: error.stack });

// A supervisor would start it again while the database is away.
for (;;) {
  try {
    await createEngine({ db: url, workflows, lease: Number(leaseMs), onError });
    break;
  } catch (error) {
    if (error.code !== "store_unavailable") throw error;
    await sleep(200);
  }
}
process.send({ ready: true });
