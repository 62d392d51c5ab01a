// Several agents review the working tree at once, within a budget of time and money.
//   stepwell run examples/agents/review.ts [minutes] [runtime…]
import { DeadlineExceededError, defineWorkflow, type TurnOutcome } from "stepwell";
import { z } from "zod";

const Review = z.object({
  concerns: z.array(z.object({ file: z.string(), concern: z.string(), serious: z.boolean() })),
});

export default defineWorkflow({
  meta: { name: "review", description: "Have several agents review the uncommitted changes" },
  input: z.object({ minutes: z.number().positive(), runtimes: z.array(z.string()).min(1) }),
  prepare: ({ argv: [minutes = "15", ...runtimes] }) => ({
    minutes: Number(minutes),
    runtimes: runtimes.length > 0 ? runtimes : ["claude", "codex"],
  }),
  limits: { maxCostUsd: 5 },

  async run(wf, { minutes, runtimes }) {
    const review = async (runtime: string, index: number) => {
      const agent = await wf.agents.open({ key: `${runtime}-${index + 1}`, runtime });
      const { outcome } = await agent.run({
        prompt: "Read `git diff HEAD`, and list what could go wrong if it were merged.",
        schema: Review,
        nudge: { prompt: "An unfinished list will do. Send what you have." },
      });
      if (!outcome.answered) wf.log(`${agent.key}: ${outcome.reason}`);
      return outcome;
    };
    const outcomes = await wf.parallel(runtimes, review, { timeout: `${minutes}m` }).catch((error) => {
      if (!(error instanceof DeadlineExceededError)) throw error;
      // A slow reviewer does not cost us the others' work.
      return error.finished.map(({ value }) => value as TurnOutcome<z.infer<typeof Review>>);
    });
    const reviews = outcomes.filter((outcome) => outcome.answered);
    if (reviews.length === 0) return wf.stop("no reviewer answered");
    return { reviewers: reviews.length, concerns: reviews.flatMap(({ value }) => value.concerns) };
  },
});
