// Says in one sentence why a run is not moving, and what would move it.
import type { Gate } from "../../kernel/events.ts";
import type { Operation } from "../../kernel/operations.ts";
import { SPACES } from "../../kernel/records.ts";
import { nextGate, type RunState } from "../../kernel/state.ts";
import { decode, type Payload } from "../../values/codec.ts";
import { formatMs } from "../../values/duration.ts";
import { quote } from "../../values/errors.ts";
import type { Core } from "../core.ts";
import { FreePlaces } from "../gates/free-places.ts";
import { liveNodes } from "../membership.ts";
import type { Request } from "./approvals.ts";

const SHOWN = 3;

function when(core: Core, time: number): string {
  const leftMs = time - core.clock.now();
  return `${new Date(time).toISOString()} (${leftMs > 0 ? `in ${formatMs(leftMs)}` : "overdue: no process has fired it yet"})`;
}

function listed(items: string[], total = items.length, joint = ", and "): string {
  const more = total - SHOWN;
  return items.slice(0, SHOWN).join(joint) + (more > 0 ? `${joint}${more} more` : "");
}

/** The first line of a message, to sit inside a sentence. */
function clause(message: string): string {
  return (message.split("\n", 1)[0] ?? "").slice(0, 300).replace(/\.$/, "");
}

function answerTo(request: Payload): string {
  const { approvers } = Object(decode(request)) as Request;
  return approvers?.length
    ? `an answer from ${listed(approvers, approvers.length, ", or ")}`
    : "a person's answer";
}

/** A misspelt event is kept for ever, and nothing else would show it. */
function untaken({ buffer }: RunState): string {
  const events = [...new Set(buffer.map(({ event }) => quote(event)))];
  return events.length > 0 ? `; no wait has taken ${listed(events)}, which it was sent` : "";
}

function describe(core: Core, { name, dueAt, step, wait, child }: Operation): string {
  const until = dueAt === undefined ? "" : when(core, dueAt);
  if (child) return `waiting at ${quote(name)} for child run ${child.runId} to end`;
  if (wait) {
    const sent = wait.key === undefined ? "to be sent to it" : `to be published with key ${quote(wait.key)}`;
    const what = wait.request ? answerTo(wait.request.body) : `the event ${quote(wait.event)} ${sent}`;
    return `waiting at ${quote(name)} for ${what}${until && `, until ${until}`}`;
  }
  if (!step) return `sleeping at ${quote(name)} until ${until}`;
  if (step.status === "backoff") {
    return `due to retry step ${quote(name)} at ${until}, after attempt ${step.attempt} failed with ${quote(clause(step.lastError?.message ?? ""))}`;
  }
  if (step.task && !step.lease)
    return `waiting at ${quote(name)} for a worker to claim a task of type ${quote(step.task.type)}`;
  if (step.status === "pending") return `about to attempt step ${quote(name)}`;
  const worker = step.lease ? ` on worker ${quote(step.lease.worker)}` : "";
  return `running attempt ${step.attempt} of step ${quote(name)}${worker}, begun ${formatMs(core.clock.now() - step.since)} ago`;
}

async function atRate(core: Core, gate: Gate, limit: number, periodMs: number): Promise<string> {
  const query = { space: SPACES.ticket, prefix: `${gate.id}/`, limit: Number.MAX_SAFE_INTEGER };
  const places = await core.reader.scan(query);
  const { room, soonestAt } = new FreePlaces(gate, { limit, places, now: core.clock.now(), first: 0 }, []);
  const rate = `It is queued behind the rate limit of ${limit} ${limit === 1 ? "start" : "starts"} in ${formatMs(periodMs)}`;
  return room > 0 || soonestAt === undefined
    ? `${rate}, and begins when the runs ahead of it have.`
    : `${rate}, which next has room at ${when(core, soonestAt)}.`;
}

async function atGate(core: Core, gate: Gate): Promise<string> {
  const { id, periodMs } = gate;
  const limit = (await core.catalog.limitsOf([gate]))(gate);
  if (periodMs !== undefined) return atRate(core, gate, limit, periodMs);
  const holders = (await core.reader.scan({ space: SPACES.slot, prefix: `${id}/`, limit })).map(
    ({ value }) => value,
  );
  if (holders.length < limit)
    return `It is queued for a concurrency slot (limit ${limit}), and one is being handed out.`;
  return `It is queued for a concurrency slot (limit ${limit}) held by ${listed(holders)}, and moves when one is freed.`;
}

export async function why(core: Core, state: RunState): Promise<string> {
  const { end, start, owner } = state;
  if (end?.status === "succeeded") return "It succeeded, and has nothing left to do.";
  if (end)
    return `It ended as ${end.status.replace("_", " ")} (${clause(end.error.message)}), and only a retry would move it.`;
  if (state.paused) return "It is paused, and moves when it is resumed.";
  if (state.blocked) return `It is blocked: ${state.blocked.reason}`;
  if (state.notBefore !== undefined)
    return `Its start is ${start.debounce ? "debounced" : "delayed"} until ${when(core, state.notBefore)}.`;
  const nodes = await liveNodes(core);
  if (owner && !nodes.has(owner)) {
    return `It was interrupted when the process running it died, and moves once a process with version ${start.version} of ${start.workflow} takes it over.`;
  }
  const gate = nextGate(state);
  if (state.awakeSince !== undefined && (!owner || gate)) {
    const served =
      core.drives(state) || [...nodes.values()].some(({ programs }) => programs.includes(start.program));
    if (!served)
      return `It is queued because no running node holds version ${start.version} of ${start.workflow}, and moves when one starts.`;
    return gate ? atGate(core, gate) : "It is queued, and moves as soon as a node has room for it.";
  }
  const ops = state.ops
    .values()
    .filter((op) => op.type !== "group" && op.wait?.mode !== "lost" && state.ops.under(op.id).size === 0);
  if (ops.length === 0)
    return "Its code is between steps: it is waiting for room to start one, or awaiting something that is not a step.";
  const shown = [...new Set(ops.slice(0, SHOWN).map((op) => describe(core, op)))];
  const more = ops.length - shown.length;
  const waitsForEvent = ops.some(({ wait }) => wait);
  return `It is ${listed(shown)}${more > 0 ? `, and ${more} more` : ""}${waitsForEvent ? untaken(state) : ""}.`;
}
