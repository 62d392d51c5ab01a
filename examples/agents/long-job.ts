// An agent works through a job for up to an hour, one piece a turn. Kill the process at any point, and
// `--continue` takes up the same conversation.
//   stepwell run examples/agents/long-job.ts "Give every exported function a doc comment" [runtime]
import { defineWorkflow } from "stepwell";
import { z } from "zod";

const HOUR_MS = 3_600_000;

export default defineWorkflow({
  meta: { name: "long-job", description: "Let an agent edit this folder for up to an hour" },
  input: z.object({ job: z.string().min(1), runtime: z.string() }),
  prepare: ({ argv: [job = "", runtime = "claude"] }) => ({ job, runtime }),

  async run(wf, { job, runtime }) {
    const timeout = new Date(wf.now().getTime() + HOUR_MS);
    const worker = await wf.agents.open({
      key: "worker",
      runtime,
      allow: "write",
      instructions: `Your job: ${job}\nAsk a person before any choice that would be hard to undo.`,
    });
    const done: string[] = [];
    for (;;) {
      const { outcome } = await worker.run({
        prompt: "Do the next piece of the job, and say what you did and whether any is left.",
        schema: z.object({ did: z.string(), finished: z.boolean() }),
        timeout,
      });
      if (!outcome.answered) return { finished: false, done, why: outcome.reason };
      done.push(outcome.value.did);
      if (outcome.value.finished) return { finished: true, done };
      wf.progress(outcome.value.did);
    }
  },
});
