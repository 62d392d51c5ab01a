// What a run's code has logged.
import { z } from "zod";
import { MAX_PAGE_SIZE } from "../../values/limits.ts";
import type { RunEvent } from "../../values/run.ts";
import { operation } from "../operation.ts";
import { idOf } from "./reading.ts";
import * as s from "./schemas.ts";

/** One call looks at no more of a journal than this, however few lines it finds. */
const MAX_SEARCHED = 50_000;
const DEFAULT_LINES = 200;

const LogLine = s.component(
  "LogLine",
  z.object({ seq: s.count, at: s.time, op: z.string().nullable(), message: z.string() }),
);

const lineOf = ({ seq, at, op, message }: RunEvent) => ({ seq, at, op: op ?? null, message });

export const logs = [
  operation({
    name: "list_run_logs",
    summary: "Read what a run's code has logged, oldest first",
    method: "GET",
    path: "/runs/{run}/logs",
    scope: "read",
    input: z.strictObject({
      run: s.run,
      after: z.int().min(-1).optional().describe("The `after` of the page before."),
      limit: s.limit,
    }),
    output: z.object({ lines: z.array(LogLine), after: z.int(), more: z.boolean() }),
    async handle({ run, after: from = -1, limit = DEFAULT_LINES }, call) {
      const runId = await idOf(call, run);
      const lines = [];
      let after = from;
      for (;;) {
        const { events, more } = await call.api.runs.journal(runId, { after, limit: MAX_PAGE_SIZE });
        for (const event of events) {
          if (event.kind === "log" && lines.length === limit) return { lines, after, more: true };
          if (event.kind === "log") lines.push(lineOf(event));
          after = event.seq;
        }
        if (!more || after - from >= MAX_SEARCHED) return { lines, after, more };
      }
    },
  }),
];
