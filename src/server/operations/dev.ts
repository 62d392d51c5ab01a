// Shortcuts for trying a workflow. They make a run's history differ from what its code did, so only `stepwell dev` has them.
import { z } from "zod";
import { loadRun } from "../../engine/api/lookup.ts";
import { toRun } from "../../engine/api/views.ts";
import { dispatch } from "../../engine/dispatch.ts";
import { checkAnswer } from "../../flows/answer.ts";
import { FLOW_PROTOCOL } from "../../flows/terms.ts";
import type { RunState } from "../../kernel/state.ts";
import { encode } from "../../values/codec.ts";
import { quote, StepwellError } from "../../values/errors.ts";
import { type Call, operation } from "../operation.ts";
import { idOf } from "./reading.ts";
import * as s from "./schemas.ts";

const op = z.string().min(1).describe("The operation's path in its workflow.");

/** `apply` says whether the run had such an operation open. */
async function shortcut(
  call: Call,
  run: string,
  lacking: string,
  apply: (runId: string, state: RunState) => Promise<boolean>,
) {
  const runId = await idOf(call, run);
  // Another project's run is not there, in any mode.
  const state = await loadRun(call.core, call.project, runId);
  if (!call.service.dev)
    throw new StepwellError("forbidden", "Only a server started by `stepwell dev` does this.");
  if (!(await apply(runId, state))) throw new StepwellError("not_waiting", `Run ${runId} has no ${lacking}.`);
  return toRun(await loadRun(call.core, call.project, runId));
}

export const dev = [
  operation({
    name: "skip_sleep",
    summary: "End a sleep, or the pause before a retry, now. Only under `stepwell dev`",
    method: "POST",
    path: "/runs/{run}/skip",
    scope: "execute",
    input: z.strictObject({ run: s.run, op }),
    output: s.Run,
    handle: ({ run, op }, call) =>
      shortcut(call, run, `sleep or pending retry ${quote(op)}`, (id) =>
        dispatch(call.core, id, "hurry", { op }),
      ),
  }),

  operation({
    name: "supply_step",
    summary: "Finish an open step with a given result. Only under `stepwell dev`",
    method: "POST",
    path: "/runs/{run}/supply",
    scope: "execute",
    input: z.strictObject({ run: s.run, op, output: s.payload }),
    output: s.Run,
    handle: ({ run, op, output }, call) =>
      shortcut(call, run, `open step ${quote(op)}`, (id, { start }) => {
        // A flow goes where its step's result says.
        if (start.protocol === FLOW_PROTOCOL) checkAnswer(output, call.core.clock.now());
        return dispatch(call.core, id, "supply", { op, output: encode(output, "output") });
      }),
  }),
];
