// Carries messages between parents and children. Each is deleted in the commit that applies it.
import type { Outcome, Rewind, Start } from "../../kernel/events.ts";
import type { ChildRequest, Message } from "../../kernel/messages.ts";
import { type RecordChange, stale } from "../../kernel/records.ts";
import { isUnavailable } from "../../store/errors.ts";
import type { StoredRecord } from "../../store/store.ts";
import { decode } from "../../values/codec.ts";
import { hasCode } from "../../values/errors.ts";
import { toFailure } from "../../values/failure.ts";
import { RunFailedError } from "../../values/run.ts";
import { planRetry } from "../api/control.ts";
import { toRun } from "../api/views.ts";
import { narrowed } from "../catalog.ts";
import type { Core } from "../core.ts";
import { dispatch } from "../dispatch.ts";

async function childStart(core: Core, request: ChildRequest): Promise<Start> {
  const { program, version } = request;
  const base = { ...request, seed: request.seed ?? core.ids.seed() };
  // Only a node that holds the parent's program has this child's code.
  if (program && version && !core.catalog.programs.has(program))
    return { ...base, version, program, unprepared: true };
  const workflow = await core.catalog.findFor(request);
  const terms = narrowed(await workflow.terms(decode(request.input), request.project), request);
  const { cursor, protocol, unprepared } = workflow;
  return {
    ...base,
    ...terms,
    debounce: undefined,
    pins: terms.pins && { ...terms.pins, ...request.pins },
    version: workflow.version,
    program: program ?? workflow.program,
    cursor,
    protocol,
    unprepared,
  };
}

function tellParent(
  core: Core,
  childId: string,
  { parent }: ChildRequest,
  outcome: Outcome,
  records: RecordChange[],
) {
  return dispatch(
    core,
    parent.runId,
    "childEnded",
    { op: parent.op, childId, outcome, steps: 0 },
    { records },
  );
}

/** A child that cannot be started fails in its parent, unless it is the database that is at fault. */
function refusal(error: unknown): Outcome {
  if (isUnavailable(error) || hasCode(error, "engine_closed")) throw error;
  return { status: "failed", error: toFailure(error) };
}

async function startChild(
  core: Core,
  runId: string,
  request: ChildRequest,
  records: RecordChange[],
): Promise<void> {
  let start: Start;
  try {
    start = await childStart(core, request);
  } catch (error) {
    return tellParent(core, runId, request, refusal(error), records);
  }
  return dispatch(core, runId, "start", start, { records, isNew: true });
}

/** The parent was retried, and asks for the same child again. */
async function takeUpChild(
  core: Core,
  runId: string,
  request: ChildRequest,
  records: RecordChange[],
): Promise<void> {
  const { state } = await core.reader.load(runId);
  if (state.seq === 0) return startChild(core, runId, request, records);
  if (!state.end) return void (await core.committer.write(records));
  if (state.end.status === "succeeded") return tellParent(core, runId, request, state.end, records);
  let rewind: Rewind;
  try {
    rewind = await planRetry(core, state);
  } catch (error) {
    return tellParent(core, runId, request, refusal(error), records);
  }
  await dispatch(
    core,
    runId,
    "retry",
    { seq: state.seq, rewind, deadline: request.deadline },
    { records },
  ).catch((error) => Promise.reject(hasCode(error, "run_not_ended") ? stale() : error));
}

async function apply(core: Core, message: Message, records: RecordChange[]): Promise<void> {
  if (message.type === "startChild")
    return (message.again ? takeUpChild : startChild)(core, message.runId, message.args, records);
  if (message.type === "cancel") return dispatch(core, message.runId, "cancel", message.args, { records });
  if (message.type === "childSpent" || message.type === "capSpent")
    return dispatch(core, message.runId, message.type, message.args, { records });
  const { args } = message;
  // A child that failed hands its own error up. One that ended in another way has none to hand.
  if (args.outcome.status !== "succeeded" && args.outcome.status !== "failed") {
    const { state } = await core.reader.load(args.childId);
    if (state.end) args.outcome.error = toFailure(new RunFailedError(toRun(state)));
  }
  return dispatch(core, message.runId, "childEnded", args, { records });
}

export async function deliverMessage(core: Core, first: StoredRecord): Promise<void> {
  for (
    let record: StoredRecord | undefined = first;
    record?.version === first.version;
    record = await core.reader.record(first)
  ) {
    try {
      return await apply(core, JSON.parse(record.value), [
        { space: record.space, key: record.key, expect: record.version },
      ]);
    } catch (error) {
      // Another guard in the same commit may be the one that failed.
      if (!hasCode(error, "stale")) throw error;
    }
  }
}
