// Requests that only a person may answer: approvals, and agents' questions and requests for permission.
import type { Operation } from "../../kernel/operations.ts";
import { type OperationRef, SPACES } from "../../kernel/records.ts";
import type { RunState } from "../../kernel/state.ts";
import type { StoredRecord } from "../../store/store.ts";
import { checkChoice, checkInteger, checkKeys, checkName, invalid } from "../../values/check.ts";
import { decode, encode } from "../../values/codec.ts";
import { digest } from "../../values/digest.ts";
import { hasCode, quote, StepwellError } from "../../values/errors.ts";
import { MAX_NOTE_BYTES, MAX_PAGE_SIZE } from "../../values/limits.ts";
import { isPerson, type Person, refusalOf } from "../../values/people.ts";
import type { Sender } from "../../values/run.ts";
import { type JsonSchema, validate } from "../../values/schema.ts";
import type { Core } from "../core.ts";
import { dispatch, untilFresh } from "../dispatch.ts";

export const APPROVAL_INBOX = "approval";

/** How many requests are looked at together, in search of those that one approver may see. */
const SEARCHED_AT_ONCE = 500;

/** What a request's wait holds. */
export interface Request {
  kind: "approval" | "question" | "permission";
  /** Mail addresses. Absent: any operator or admin. */
  approvers?: string[];
  notBy?: string[];
  details?: unknown;
  /** Of the value that goes with an approval. */
  schema?: JsonSchema;
}

export interface Approval extends Request {
  approvalId: string;
  runId: string;
  workflow: string;
  op: string;
  name: string;
  openedAt: Date;
  expiresAt: Date | null;
}

export interface Decision {
  decision: "approved" | "rejected";
  note?: string;
  value?: unknown;
}

export interface ListOptions {
  /** Only this run's. */
  runId?: string;
  cursor?: string | null;
  limit?: number;
}

export interface Approvals {
  /** Open requests, oldest first. */
  list(options?: ListOptions): Promise<{ approvals: Approval[]; cursor: string | null }>;
  /** In the library, `by` names the person whom your own app has signed in. */
  decide(
    approvalId: string,
    decision: Decision & { by?: string },
  ): Promise<{ decision: Decision["decision"]; by: string }>;
}

export { isPerson, type Person, refusalOf };

/** So that finding one of a run's many requests does not digest them all again. */
const marks = new WeakMap<Operation, string>();

/** A retry that opens the same wait again gives it a new id, so an old page cannot answer it. */
function markOf(op: Operation, { generation }: RunState): string {
  const mark = marks.get(op) ?? digest(op.id, op.openedAt, generation);
  marks.set(op, mark);
  return mark;
}

const isOpen = ({ wait }: Operation) => wait?.request !== undefined && wait.mode !== "lost";

function toApproval(state: RunState, op: Operation): Approval {
  return {
    approvalId: `apr_${state.id.slice(4)}_${markOf(op, state)}`,
    ...{ runId: state.id, workflow: state.start.workflow, op: op.id, name: op.name },
    ...(decode(op.wait?.request?.body) as Request),
    openedAt: new Date(op.openedAt),
    expiresAt: op.dueAt === undefined ? null : new Date(op.dueAt),
  };
}

/** The run's open requests. */
export function approvalsOf(state: RunState): Approval[] {
  return state.ops.values().flatMap((op) => (isOpen(op) ? toApproval(state, op) : []));
}

/** An approver sees the requests put to them, and nothing else. */
const maySee = (from: Sender, approval: Approval) =>
  !(isPerson(from) && from.role === "approver" && refusalOf(approval, from));

/** By the key of its record, each request that is still open and that `from` may see. A run is loaded once. */
async function approvalsAt(core: Core, records: StoredRecord[], from: Sender) {
  const byRun = new Map<string, { key: string; op: string }[]>();
  for (const { key, value } of records) {
    const { runId, op } = JSON.parse(value) as OperationRef;
    if (!byRun.get(runId)?.push({ key, op })) byRun.set(runId, [{ key, op }]);
  }
  const found = new Map<string, Approval>();
  for await (const { state } of core.reader.loadEach([...byRun.keys()])) {
    for (const { key, op: id } of byRun.get(state.id) ?? []) {
      const op = state.ops.get(id);
      const approval = op && toApproval(state, op);
      if (approval && maySee(from, approval)) found.set(key, approval);
    }
  }
  return found;
}

async function list(core: Core, project: string, from: Sender, options: ListOptions = {}) {
  core.checkOpen();
  const limit = checkInteger(options.limit ?? 50, "limit", 1, MAX_PAGE_SIZE);
  const prefix = `${digest(project)}/`;
  let after = prefix + (options.cursor ? checkName(options.cursor, "cursor") : "");
  const approvals: Approval[] = [];
  for (let size = limit; ; size = SEARCHED_AT_ONCE) {
    const records = await core.reader.scan({ space: APPROVAL_INBOX, prefix, after, limit: size });
    const found = await approvalsAt(core, records, from);
    for (const { key } of records) {
      const approval = found.get(key);
      if (approval && approvals.push(approval) === limit)
        return { approvals, cursor: key.slice(prefix.length) };
      after = key;
    }
    if (records.length < size) return { approvals, cursor: null };
  }
}

function personOf(from: Sender, by: string | undefined): Person {
  if (isPerson(from)) return from;
  if (from.via === "engine" && by !== undefined)
    return { via: "person", email: checkName(by, "by"), role: "operator" };
  const remedy =
    from.via === "engine"
      ? "Name the person whom you signed in, with `by`."
      : "Sign in as one: a key cannot.";
  throw new StepwellError("person_only", `Only a person may decide. ${remedy}`);
}

async function decide(
  core: Core,
  project: string,
  person: Person,
  approvalId: string,
  { decision, note, value }: Decision,
) {
  const [, run, mark] = /^apr_([a-z0-9]+)_([\w-]+)$/.exec(checkName(approvalId, "The approval's id")) ?? [];
  const openIn = (state?: RunState) =>
    state?.ops.values().find((op) => isOpen(op) && markOf(op, state) === mark);
  // What is in memory may be behind. The kernel then refuses the answer, by the time that the wait was opened.
  let state = core.residents.peek(`run_${run}`)?.state;
  if (run !== undefined && !openIn(state)) ({ state } = await core.reader.load(`run_${run}`));
  const notWaiting = new StepwellError(
    "not_waiting",
    `Nothing is waiting for ${quote(approvalId)}: it has expired, its run has moved on, or the id is wrong.`,
  );
  if (!state?.seq || state.start.project !== project) throw notWaiting;
  const receipt = { space: SPACES.runData, key: `${state.id}/decided/${mark}`, value: "", expect: null };
  const alreadySent = async () =>
    (await core.reader.record(receipt)) &&
    new StepwellError("already_sent", "This request has been answered, and only the first answer counts.");
  const op = openIn(state);
  if (!op) throw (await alreadySent()) ?? notWaiting;
  const approval = toApproval(state, op);
  const refusal = refusalOf(approval, person);
  if (refusal) throw new StepwellError("not_allowed", refusal);
  if (decision === "approved") await validate(approval.schema, value, "The answer's value");
  const signal = {
    event: approval.kind,
    payload: encode({ decision, note, value }, "The answer"),
    sentAt: core.clock.now(),
    from: person,
  };
  try {
    await dispatch(
      core,
      state.id,
      "answer",
      { op: op.id, openedAt: op.openedAt, signal },
      { records: [receipt] },
    );
  } catch (error) {
    throw (await alreadySent()) ?? (hasCode(error, "not_waiting") ? notWaiting : error);
  }
  return { decision, by: person.email };
}

/** A run that is not there is answered like one with nothing to show, so an approver learns nothing of either. */
async function listOfRun(core: Core, project: string, from: Sender, { runId, cursor, limit }: ListOptions) {
  core.checkOpen();
  const size = checkInteger(limit ?? 50, "limit", 1, MAX_PAGE_SIZE);
  if (cursor && !/^\d+$/.test(cursor))
    throw invalid(`cursor is ${quote(cursor)}. Give the cursor of an earlier page.`);
  const { state } = await core.reader.load(checkName(runId, "runId"));
  const after = cursor ? Number(cursor) : -1;
  const open = (state.start?.project === project ? state.ops.values() : [])
    .filter((op) => op.seq > after && isOpen(op) && maySee(from, toApproval(state, op)))
    .sort((a, b) => a.seq - b.seq);
  return {
    approvals: open.slice(0, size).map((op) => toApproval(state, op)),
    cursor: open.length > size ? String(open[size - 1]?.seq) : null,
  };
}

export function approvalsApi(core: Core, project: string, from: Sender): Approvals {
  return {
    list: (options) =>
      options?.runId === undefined
        ? list(core, project, from, options)
        : listOfRun(core, project, from, options),
    async decide(approvalId, answer) {
      core.checkOpen();
      checkKeys(answer, "The decision", ["decision", "note", "value", "by"]);
      const person = personOf(from, answer.by);
      const { decision, note } = answer;
      checkChoice(decision, "decision", ["approved", "rejected"]);
      if (note !== undefined && (typeof note !== "string" || note.length > MAX_NOTE_BYTES))
        throw invalid(`note is ${quote(note)}. Give text of up to 64 KiB.`);
      return untilFresh(core, () => decide(core, project, person, approvalId, answer));
    },
  };
}
