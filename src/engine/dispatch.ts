// Applies a command to a run from any process.
import type { ArgsOf, OpenCommand, ResultOf } from "../kernel/decide.ts";
import type { RecordChange } from "../kernel/records.ts";
import type { StoredRecord } from "../store/store.ts";
import { hasCode, StepwellError } from "../values/errors.ts";
import type { Core } from "./core.ts";
import type { Entry } from "./entry.ts";
import { sleep } from "./runtime.ts";

/** Commands for the runs of one node, under its id. */
export const MAIL_SPACE = "mail";
export const REPLY_SPACE = "reply";

/** How long a busy owner gets to answer before the sender tries again itself. */
const MAIL_PATIENCE_MS = 500;
/** A sender that is cut off for longer than this cannot tell that its command was applied. */
const REPLY_KEPT_MS = 3_600_000;

/** A lost race is tried again at once this often. */
const PROMPT_TRIES = 4;
const MAX_STALE_PAUSE_MS = 200;

export interface DispatchOptions extends Pick<Entry, "project" | "records" | "capture"> {
  /** The run does not exist yet, so there is nothing to read first. */
  isNew?: boolean;
}

interface Mail extends Pick<Entry, "command" | "args" | "project" | "records"> {
  runId: string;
}

type Reply = { result: unknown; error?: undefined } | { error: { code: string; message: string } };

/** Resolves once the command is on disk. Rejects with `stale` when a guard in `records` fails. */
export function dispatch<C extends OpenCommand>(
  core: Core,
  runId: string,
  command: C,
  args: ArgsOf<C>,
  options: DispatchOptions = {},
): Promise<ResultOf<C>> {
  const { project, records, capture, isNew } = options;
  return new Promise((resolve, reject) => {
    const forward = (owner: string) => {
      mail(core, owner, { runId, command, args, project, records })
        .then((reply) => {
          if (reply?.error) throw new StepwellError(reply.error.code, reply.error.message);
          return reply ? (reply.result as ResultOf<C>) : dispatch(core, runId, command, args, options);
        })
        .then(resolve, reject);
    };
    // A takeover is the one command that its run's owner cannot be asked to apply.
    const mayForward = command !== "release" && command !== "claim" && command !== "start";
    core.residents.visit(runId, isNew).submit({
      command,
      args,
      project,
      records,
      capture,
      resolve,
      reject,
      forward: mayForward ? forward : undefined,
    });
  });
}

/** Runs `attempt`, which loads facts and commits on them, until none has changed under it. */
export async function untilFresh<T>(core: Core, attempt: () => Promise<T>): Promise<T> {
  for (let tries = 1; ; tries++) {
    try {
      return await attempt();
    } catch (error) {
      if (!hasCode(error, "stale")) throw error;
    }
    // A record that a user's open transaction is making stays stale for as long as they like.
    if (tries > PROMPT_TRIES)
      await sleep(core.clock, Math.min(2 ** (tries - PROMPT_TRIES), MAX_STALE_PAUSE_MS));
  }
}

/** Has the owner apply a command. Gives nothing when the mail was taken back unread. */
async function mail(core: Core, owner: string, body: Mail): Promise<Reply | undefined> {
  const key = `${owner}/${core.ids.hex(16)}`;
  const expect = await core.committer.write([
    { space: MAIL_SPACE, key, value: JSON.stringify(body), dueAt: 0 },
    // A write whose answer is lost is repeated, and must not bring back mail that has been dealt with.
    { space: REPLY_SPACE, key, expect: null },
  ]);
  for (let waitedMs = 0, pauseMs = 2; ; waitedMs += pauseMs, pauseMs = Math.min(pauseMs * 1.5, 50)) {
    const late = waitedMs >= MAIL_PATIENCE_MS;
    // Whether this lands or the owner was first, the reply's presence then tells which.
    if (late) await core.committer.write([{ space: MAIL_SPACE, key, expect }]);
    else await sleep(core.clock, pauseMs);
    const reply = await core.reader.record({ space: REPLY_SPACE, key });
    if (reply || late) return reply && JSON.parse(reply.value);
  }
}

/** The owner's side: applies the command, and swaps the mail for its reply in the same commit. */
export function answerMail(core: Core, { key, value, version }: StoredRecord): Promise<void> {
  const { runId, ...entry } = JSON.parse(value) as Mail;
  const receipt = ({ result, error }: Entry): RecordChange[] => {
    const reply: Reply = error
      ? { error: { code: (error as StepwellError).code, message: error.message } }
      : { result };
    // Erasure finds it by the run's id.
    const text = JSON.stringify({ runId, ...reply });
    return [
      { space: MAIL_SPACE, key, expect: version },
      { space: REPLY_SPACE, key, value: text, dueAt: core.clock.now() + REPLY_KEPT_MS },
    ];
  };
  return new Promise((resolve) =>
    core.residents.visit(runId).submit({ ...entry, receipt, resolve, reject: () => resolve() }),
  );
}
