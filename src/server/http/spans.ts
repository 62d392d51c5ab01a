// Takes spans from other processes over OTLP, and keeps those that belong to a run's trace with that run.
import { promisify } from "node:util";
import { gunzip } from "node:zlib";
import { z } from "zod";
import { MAX_TRACE_SPANS, readTrace, runsOfTrace } from "../../engine/api/trace.ts";
import { dispatch } from "../../engine/dispatch.ts";
import { OWN_SPANS } from "../../kernel/spans.ts";
import { type ReceivedSpan, spansIn } from "../../telemetry/otlp-request.ts";
import { invalid } from "../../values/check.ts";
import { hasCode, messageOf, StepwellError } from "../../values/errors.ts";
import { MAX_PAGE_SIZE } from "../../values/limits.ts";
import type { Run } from "../../values/run.ts";
import type { Caller } from "../caller.ts";
import { Line } from "../holds.ts";
import { Call, operation } from "../operation.ts";
import { perform } from "../perform.ts";
import type { Service } from "../service.ts";
import type { Exchange } from "./exchange.ts";

const MAX_SPANS_BYTES = 4 << 20;
const [PROTOBUF, JSON_TYPE] = ["application/x-protobuf", "application/json"];

/** Its wire format is OpenTelemetry's, so it is not in the table of operations. */
const ADD_SPANS = operation({
  name: "add_spans",
  summary: "Add spans to the traces of runs",
  method: "POST",
  path: "/v1/traces",
  scope: "worker",
  input: z.strictObject({}),
});

const tooLarge = () =>
  new StepwellError("body_too_large", `The spans take over ${MAX_SPANS_BYTES} bytes. Send fewer at a time.`);

async function read(exchange: Exchange, isJson: boolean): Promise<ReceivedSpan[]> {
  const body = await exchange.body();
  if (body.length > MAX_SPANS_BYTES) throw tooLarge();
  try {
    const zipped = exchange.header("content-encoding") === "gzip";
    return spansIn(
      zipped ? await promisify(gunzip)(body, { maxOutputLength: MAX_SPANS_BYTES }) : body,
      isJson,
    );
  } catch (error) {
    if (Object(error).code === "ERR_BUFFER_TOO_LARGE") throw tooLarge();
    throw invalid(
      `The body is not OTLP spans (${messageOf(error)}). Send them as ${PROTOBUF} or ${JSON_TYPE}.`,
    );
  }
}

/** The root runs of one trace. */
class Roots {
  private readonly call: Call;
  private readonly runs: Run[];
  private readonly ofOneSubject: boolean;
  private bySpan?: Promise<Map<string, Run>>;

  constructor(call: Call, runs: Run[]) {
    this.call = call;
    this.runs = runs;
    this.ofOneSubject = runs.every(({ subject }) => subject === runs[0]?.subject);
  }

  /**
   * `top` is the id of the nearest span above that is not in the request. The ids of a run's own spans begin with the
   * end of its id. A span can arrive before those above it, and then goes to the last run to have begun before it,
   * but not where that could be another person's: it would be redacted for, and erased with, the wrong one.
   */
  async ownerOf(top: string, startedAt: number): Promise<Run | undefined> {
    const { runs } = this;
    const direct = runs.find(({ runId }) => top.startsWith(runId.slice(-10)));
    if (direct) return direct;
    if (this.ofOneSubject)
      return runs.findLast(({ createdAt }) => createdAt.getTime() <= startedAt) ?? runs[0];
    this.bySpan ??= this.readSpans();
    return (await this.bySpan).get(top);
  }

  private async readSpans(): Promise<Map<string, Run>> {
    const { core, project } = this.call;
    const bySpan = new Map<string, Run>();
    for (const run of this.runs) {
      if (bySpan.size > MAX_TRACE_SPANS) break;
      const trace = await readTrace(core, project, run.runId).catch(unlessGone);
      for (const { spanId } of trace?.spans ?? []) bySpan.set(spanId, run);
    }
    return bySpan;
  }
}

function unlessGone(error: unknown): undefined {
  if (!hasCode(error, "run_not_found")) throw error;
}

async function keep(call: Call, received: ReceivedSpan[]): Promise<void> {
  const { core, project } = call;
  const parents = new Map(received.map(({ span }) => [span.spanId, span.parentSpanId]));
  const rootsByTrace = new Map<string, Promise<Roots>>();
  const keepOne = async (one: ReceivedSpan) => {
    const roots =
      rootsByTrace.get(one.traceId) ??
      runsOfTrace(core, project, one.traceId, MAX_PAGE_SIZE).then((runs) => new Roots(call, runs));
    rootsByTrace.set(one.traceId, roots);
    let top = one.span.parentSpanId;
    for (let steps = 0; top && parents.has(top) && steps < 100; steps++) top = parents.get(top);
    const owner = await (await roots).ownerOf(top ?? "", one.span.startedAt);
    if (!owner) return;
    await dispatch(core, owner.runId, "keepSpan", one.span, { project }).catch(unlessGone);
  };
  // What a node exported and has come back would go round for ever.
  await Promise.all(
    received.filter(({ resource }) => resource[OWN_SPANS.key] !== OWN_SPANS.value).map(keepOne),
  );
}

export async function answerSpans(service: Service, exchange: Exchange, caller: Caller): Promise<Response> {
  const isJson = exchange.header("content-type")?.startsWith(JSON_TYPE) === true;
  const call = new Call(service, caller, new Line((listener) => exchange.onGone(listener)));
  await perform(ADD_SPANS, call, { args: {} }, async () => keep(call, await read(exchange, isJson)));
  return exchange.answer(200, { "content-type": isJson ? JSON_TYPE : PROTOBUF }, isJson ? "{}" : "");
}
