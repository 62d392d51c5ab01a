// Walks back from a step through what led to it, up to the start of its root run.
import { isCancelled, isCompleted, isFailed, type JournalEvent, typeOf } from "../../kernel/events.ts";
import { scopeOf } from "../../kernel/op-ids.ts";
import { currentHistory, named, operationsIn, type Recorded } from "../../kernel/rewind.ts";
import type { RunState } from "../../kernel/state.ts";
import { checkInteger } from "../../values/check.ts";
import { toErrorData } from "../../values/failure.ts";
import { MAX_PAGE_SIZE } from "../../values/limits.ts";
import type { ErrorData, OperationType, Sender } from "../../values/run.ts";
import type { Core } from "../core.ts";
import { loadRun } from "./lookup.ts";

export const RELATIONS = ["subject", "after", "within"] as const;

export interface CauseLink {
  /** How the link before this one stands to it: it began `after` this one ended, or ran `within` it. */
  relation: (typeof RELATIONS)[number];
  runId: string;
  /** Null for the start of a run. */
  op: string | null;
  name: string;
  type: OperationType | "run";
  status: string;
  /** The event that opened it, and when. */
  seq: number;
  at: Date;
  attempts: number | null;
  error: ErrorData | null;
  /** For a wait that an event ended: the event, and who sent it. */
  event: string | null;
  from: Sender | null;
}

export interface Cause {
  /** Latest first. */
  chain: CauseLink[];
  /** The chain was cut at its limit. Ask again from its last link. */
  more: boolean;
}

export interface CauseOptions {
  /** A step's name, `name#2` for its second use, or its id. Default: the last to fail or, if none has, to begin. */
  step?: string;
  /** Default 100. */
  limit?: number;
}

type Relation = CauseLink["relation"];

/** For each operation, the last that settled in its own scope before it opened. */
function predecessors(history: JournalEvent[], ops: Map<string, Recorded>): Map<string, string | undefined> {
  const before = new Map<string, string | undefined>();
  const lastSettled = new Map<string, string>();
  for (const event of history) {
    if (!("name" in event)) continue;
    const recorded = ops.get(event.op);
    if (recorded?.opened === event) before.set(event.op, lastSettled.get(scopeOf(event.op)));
    else if (recorded?.closed === event && !isCancelled(event)) lastSettled.set(scopeOf(event.op), event.op);
  }
  return before;
}

function linkTo(runId: string, { opened, closed }: Recorded, relation: Relation): CauseLink {
  const signal = closed && isCompleted(closed) ? closed.signal : undefined;
  return {
    ...{ relation, runId, op: opened.op, name: opened.name, type: typeOf(opened) },
    status: closed?.kind.split(".")[1] ?? "open",
    ...{ seq: opened.seq, at: new Date(opened.at), attempts: closed?.attempt ?? null },
    error: closed && isFailed(closed) ? toErrorData(closed.error) : null,
    event: signal?.event ?? null,
    from: signal?.from ?? null,
  };
}

function linkToStart({ id, start, end, createdAt }: RunState, relation: Relation): CauseLink {
  return {
    ...{ relation, runId: id, op: null, name: start.workflow, type: "run", status: end?.status ?? "running" },
    ...{ seq: 0, at: new Date(createdAt), attempts: null, error: null, event: null, from: null },
  };
}

function* walk(
  state: RunState,
  history: JournalEvent[],
  choose: (ops: Recorded[]) => Recorded | undefined,
  first: Relation,
): Generator<CauseLink> {
  const ops = operationsIn(history);
  const before = predecessors(history, ops);
  let relation = first;
  for (let at = choose([...ops.values()]); at; ) {
    yield linkTo(state.id, at, relation);
    const previous = before.get(at.opened.op);
    relation = previous === undefined ? "within" : "after";
    at = ops.get(previous ?? at.opened.parent ?? "");
  }
  yield linkToStart(state, relation);
}

export async function causeOf(
  core: Core,
  project: string,
  id: string,
  { step, limit = 100 }: CauseOptions = {},
): Promise<Cause> {
  checkInteger(limit, "limit", 1, MAX_PAGE_SIZE);
  let state = await loadRun(core, project, id);
  let choose = (ops: Recorded[]): Recorded | undefined =>
    step === undefined
      ? (ops.findLast(({ closed }) => closed && isFailed(closed)) ?? ops.at(-1))
      : named(ops, step, state.id);
  const chain: CauseLink[] = [];
  while (state.seq > 0) {
    const history = currentHistory(await core.reader.events(state.id, state.segmentSeq, state.seq));
    for (const link of walk(state, history, choose, chain.length === 0 ? "subject" : "within")) {
      if (chain.length === limit) return { chain, more: true };
      chain.push(link);
    }
    const { parent } = state.start;
    if (!parent) break;
    choose = (ops) => ops.find(({ opened }) => opened.op === parent.op);
    ({ state } = await core.reader.load(parent.runId));
  }
  return { chain, more: false };
}
