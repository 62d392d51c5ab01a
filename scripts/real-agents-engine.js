// The engine that scripts/real-agents.js starts and kills. It prints the outcomes of the run as JSON.
import { createEngine, defineWorkflow } from "../dist/index.js";

const [runtime, db] = process.argv.slice(2);
const schema = { type: "object", properties: { count: { type: "integer" } }, required: ["count"] };

const trial = defineWorkflow({
  meta: { name: "trial" },
  async run(wf) {
    const outcomes = {};
    const turn = async (name, options, allow = "read") => {
      const agent = await wf.agents.open({ key: allow, runtime, allow });
      outcomes[name] = (
        await agent.run({ prompt: `TASK-${name}`, schema, timeout: "3m", ...options })
      ).outcome;
    };
    await turn("silent", { nudge: false });
    await turn("nudge", { nudge: { prompt: "TASK-nudged" } });
    await turn("read");
    await turn("forbidden", { nudge: false });
    await turn("resume");
    await turn("rebuild");
    await turn("timeout", { timeout: "5s" });
    await turn("write", {}, "write");
    return outcomes;
  },
});

const engine = await createEngine({ db, workflows: [trial] });
const { runId } = await engine.runs.start({ workflow: trial, idempotencyKey: "trial" });
console.log(JSON.stringify(await engine.runs.wait(runId)));
await engine.close();
