// Many calls in one request. Each is checked, audited and answered as if it had come alone.
import { z } from "zod";
import { MAX_BATCH_CALLS } from "../../client/wire.ts";
import { invalid } from "../../values/check.ts";
import { quote, StepwellError } from "../../values/errors.ts";
import type { RichPayloads } from "../arguments.ts";
import type { Caller } from "../caller.ts";
import { Line } from "../holds.ts";
import { Call } from "../operation.ts";
import { OPERATIONS } from "../operations/index.ts";
import { perform } from "../perform.ts";
import { problemOf } from "../problems.ts";
import type { Service } from "../service.ts";
import { answerLines, wireText } from "./answering.ts";
import type { Exchange } from "./exchange.ts";
import { readObject } from "./reading.ts";

export const Batch = z.strictObject({
  calls: z
    .array(
      z.strictObject({
        operation: z.string().describe("An operation's id."),
        args: z.unknown().optional().describe("Its path, query and body fields, in one object."),
      }),
    )
    .min(1)
    .max(MAX_BATCH_CALLS),
});

function callsIn(body: Record<string, unknown>): z.output<typeof Batch>["calls"] {
  // The length is checked first, so that a long list costs nothing.
  const { data } = Object(body.calls).length <= MAX_BATCH_CALLS ? Batch.safeParse(body) : { data: undefined };
  if (data) return data.calls;
  throw invalid(
    `The body must hold only calls: a list of 1 to ${MAX_BATCH_CALLS} { operation, args } objects.`,
  );
}

export async function answerBatch(service: Service, exchange: Exchange, caller: Caller, rich?: RichPayloads) {
  const line = new Line((listener) => exchange.onGone(listener));
  const lineOf = async (name: string, args: unknown, index: number) => {
    try {
      const operation = OPERATIONS.get(name);
      if (!operation) throw new StepwellError("route_not_found", `There is no operation ${quote(name)}.`);
      const call = new Call(service, caller, line);
      const body = wireText(await perform(operation, call, { args, rich }), !!rich);
      return `{"index":${index},"status":${call.status},"body":${body}}`;
    } catch (error) {
      return JSON.stringify({ index, ...problemOf(error) });
    }
  };
  const calls = callsIn(await readObject(exchange));
  const lines = calls.map(({ operation, args = {} }, index) => lineOf(operation, args, index));
  return answerLines(service, exchange, lines);
}
