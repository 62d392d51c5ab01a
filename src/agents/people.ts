// An agent's questions and requests for permission. Each is a wait inside its turn, listed with the approvals.
import { askPerson } from "../code/approval.ts";
import { currentScope, type Scope } from "../code/scope.ts";
import type { ReceivedEvent } from "../code/types.ts";
import { WaitOperation } from "../code/wait.ts";
import { APPROVAL_INBOX, type Decision, type Request } from "../engine/api/approvals.ts";
import { encode } from "../values/codec.ts";
import { digest } from "../values/digest.ts";
import { toJson } from "../values/json.ts";
import type { AgentHandle } from "./agents.ts";
import { deskOf } from "./desk.ts";
import type { Action } from "./runtime.ts";

function replyIn({ type, payload }: ReceivedEvent): string {
  const { decision, note, value } = (type === "question" ? payload : { value: payload }) as Partial<Decision>;
  const text = typeof value === "string" ? value : JSON.stringify(toJson(value));
  const reply = decision === "rejected" ? "The person declined to answer." : `The person replied: ${text}`;
  return note ? `${reply}\nTheir note: ${note}` : reply;
}

/** A later attempt that gives the same `number` finds the same wait, or its reply. */
export async function putQuestion(
  { execution, key }: AgentHandle,
  scope: Scope,
  number: number,
  text: string,
  turnEnded: AbortSignal,
): Promise<{ reply: string; at: number }> {
  const event = `answer:${key}`;
  const request: Request = {
    kind: "question",
    details: { agent: key, question: text },
    schema: { type: "string" },
  };
  const plan = {
    event,
    request: { inbox: APPROVAL_INBOX, body: encode(request, "The question"), bySignal: true },
    parse: (payload: unknown) => payload,
  };
  const wait = currentScope.run(scope, () => new WaitOperation(execution, `question ${number}`, plan));
  const { core, state } = execution.host;
  const replied = new AbortController();
  const signal = AbortSignal.any([turnEnded, replied.signal]);
  if (!execution.ledger.get(wait.id)?.closed)
    deskOf(core).onQuestion?.({
      runId: state.id,
      project: state.start.project,
      agent: key,
      text,
      event,
      signal,
    });
  const received: ReceivedEvent = await execution.ask(wait);
  replied.abort();
  return { reply: replyIn(received), at: received.timestamp.getTime() };
}

/** Named for the action, so that after a crash a decision never passes to a different one. */
export async function askPermission({ execution, key }: AgentHandle, scope: Scope, action: Action) {
  const name = `permission ${digest(JSON.stringify(action))}`;
  const details = { agent: key, ...action };
  const { decision } = await currentScope.run(scope, () =>
    askPerson(execution, "permission", name, { details }),
  );
  return decision === "approved";
}
