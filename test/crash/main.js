// An app in a process of its own. It makes the calls that its parent asks for.
import { rmSync, writeFileSync } from "node:fs";
import { createEngine } from "stepwell";
import { workflows } from "./workflows.js";

const reported = [];
const onError = ({ code, message }) => reported.push({ code, message });
const engine = await createEngine({ ...JSON.parse(process.argv[2]), workflows, onError });

const calls = {
  ...engine.runs,
  ...engine.events,
  reported: () => reported,
  rejectOutside: () => void Promise.reject(new Error("the app's own bug")),
  fill: (path) => writeFileSync(path, Buffer.alloc(64 << 20)),
  remove: (path) => rmSync(path),
};

process.on("message", async ({ id, method, args }) => {
  try {
    process.send({ id, value: await calls[method](...args) });
  } catch ({ code, message }) {
    process.send({ id, error: { code, message } });
  }
});
// With no call of process.exit, so that the engine must leave nothing that holds the process.
process.once("SIGTERM", () => engine.close({ grace: 300 }).then(() => process.disconnect()));
process.send({});
