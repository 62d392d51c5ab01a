// Runs an operation for a caller. Every transport comes through here, so none can skip a scope or the audit log.
import { isPerson } from "../engine/api/approvals.ts";
import { StepwellError } from "../values/errors.ts";
import { MAX_NAME_LENGTH } from "../values/limits.ts";
import type { Sender } from "../values/run.ts";
import { checkArguments, type RichPayloads } from "./arguments.ts";
import type { Note } from "./audit.ts";
import { allows } from "./caller.ts";
import type { Call, Operation } from "./operation.ts";
import { problemOf } from "./problems.ts";

export interface Request {
  /** As on the wire. With `more`, only those that are known already. */
  args: unknown;
  /** Gives all the arguments. It is not called for a caller who is refused, so their body is never read. */
  more?(): Promise<unknown>;
  /** Present when payloads are in the rich encoding. */
  rich?: RichPayloads;
}

type Input = Record<string, unknown>;

function targetOf(operation: Operation, args: unknown): string | undefined {
  const target = (args as Input | null | undefined)?.[operation.target ?? "run"];
  // An idempotency key may name a person, and erasure does not reach the audit log.
  const shown = typeof target === "string" && (operation.target !== undefined || target.startsWith("run_"));
  return shown ? target.slice(0, MAX_NAME_LENGTH) : undefined;
}

function admit(operation: Operation, { caller, core }: Call): void {
  if (caller.refusal) throw caller.refusal;
  const role = isPerson(caller.who) ? caller.who.role : undefined;
  if (!allows(caller, operation.scope) && !(operation.inbox && role === "approver")) {
    if (role)
      throw new StepwellError(
        "forbidden",
        `The role ${role} may not call ${operation.name}. Ask for another role.`,
      );
    throw new StepwellError(
      "forbidden",
      `${operation.name} needs the scope ${operation.scope}, and this credential has ${caller.scopes.join(", ") || "none"}. Use one that has it.`,
    );
  }
  core.checkOpen();
}

/** A refusal is also noted in the project that owns the run, whose data was asked for. */
async function noteRefusal(
  { core, caller }: Call,
  target: string | undefined,
  noteIn: (project: string, who: Sender) => Promise<void>,
) {
  const noteInOwner = async () => {
    const owner =
      /^run_\w+$/.test(target ?? "") && (await core.reader.load(target as string)).state.start?.project;
    if (owner && owner !== caller.project)
      await noteIn(owner, { ...caller.who, name: null, project: caller.project });
  };
  await Promise.all([noteIn(caller.project, caller.who), noteInOwner()]);
}

function finished(operation: Operation, { service, caller }: Call, outcome: string, began: number): void {
  const ms = performance.now() - began;
  service.metrics.answered(operation.name, outcome, ms);
  service.log?.[outcome === "ok" ? "debug" : "info"](
    { operation: operation.name, outcome, project: caller.project, who: caller.who, ms: Math.round(ms) },
    outcome === "ok" ? "call answered" : "call refused",
  );
}

/** `work` stands in for the operation's handler, to open its stream. */
export async function perform<Result = unknown>(
  operation: Operation,
  call: Call,
  { args, more, rich }: Request,
  work = operation.handle as ((input: Input, call: Call) => Promise<Result>) | undefined,
): Promise<Result> {
  const { service, caller } = call;
  const began = performance.now();
  let target = targetOf(operation, args);
  let note: Note | undefined;
  const action = operation.name;
  const audited = operation.scope !== "worker";
  const polled = audited && caller.polls && operation.method === "GET";
  try {
    admit(operation, call);
    const given = more ? await more() : args;
    target = targetOf(operation, given);
    const input = checkArguments(operation.input, given, rich);
    if (!work)
      throw new StepwellError("invalid_argument", `${operation.name} is a stream. Use its own route.`);
    if (audited && !polled) note = service.audit.note(caller.project, action, caller.who, target ?? null);
    const result = await work(input, call);
    if (call.target !== undefined) note?.retarget(call.target);
    // No data is shown unaudited. A command that took effect is acknowledged whatever became of its entry.
    if (polled)
      await service.audit.polled(caller.project, {
        action,
        who: caller.who,
        target: call.target ?? target ?? null,
        args,
      });
    else await (operation.method === "GET" ? note?.saved() : note?.saved().catch(call.core.report));
    finished(operation, call, "ok", began);
    return result;
  } catch (error) {
    const { status, body } = problemOf(error);
    if (status >= 500 && body.error !== "engine_closed") service.fault(error, { operation: operation.name });
    // With the store away, there is nowhere to write.
    if (audited && status !== 503) {
      const noteIn = (project: string, who: Sender) => {
        const about = call.target ?? target ?? null;
        if (polled)
          return service.audit.polled(project, { action, who, target: about, args, refusal: body.error });
        const entry = (project === caller.project && note) || service.audit.note(project, action, who, about);
        if (about !== null) entry.retarget(about);
        return entry.refuse(body.error);
      };
      await noteRefusal(call, target, noteIn).catch(call.core.report);
    }
    finished(operation, call, body.error, began);
    throw error;
  }
}
