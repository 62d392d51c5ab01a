// `wf.approval`, and the other requests that a person answers from the same inbox.
import { APPROVAL_INBOX, type Decision, type Request } from "../engine/api/approvals.ts";
import { type Cancelled, isCompleted, type Settled, type Stamped } from "../kernel/events.ts";
import { checkKeys, checkName, invalid } from "../values/check.ts";
import { encode } from "../values/codec.ts";
import { toDue } from "../values/duration.ts";
import { quote } from "../values/errors.ts";
import { checkSchema, type Schema, toJsonSchema, validate } from "../values/schema.ts";
import type { CodeExecution } from "./execution.ts";
import type { ApprovalOptions, ApprovalResult, ReceivedEvent } from "./types.ts";
import { WaitOperation } from "./wait.ts";

function checkPeople(people: unknown, what: string): void {
  if (people === undefined) return;
  if (!Array.isArray(people)) throw invalid(`${what} is ${quote(people)}. Give a list of mail addresses.`);
  for (const email of people) checkName(email, `An entry in ${what}`);
}

class RequestOperation extends WaitOperation {
  override settle(event: Settled | Stamped<Cancelled>): void {
    if (isCompleted(event)) super.settle(event);
    else
      super.resolve({
        decision: "expired",
        by: null,
        note: undefined,
        value: undefined,
      } satisfies ApprovalResult);
  }

  override resolve(received: unknown): void {
    const { payload, from } = received as ReceivedEvent<Decision>;
    super.resolve({ decision: payload.decision, by: from.email, note: payload.note, value: payload.value });
  }
}

export function askPerson(
  execution: CodeExecution,
  kind: Request["kind"],
  name: string,
  options: ApprovalOptions<Schema | undefined>,
): Promise<ApprovalResult> {
  const of = `${kind} ${quote(checkName(name, `The ${kind}'s name`))}`;
  checkKeys(options, `The options of ${of}`, ["approvers", "notBy", "details", "schema", "timeout"]);
  const { approvers, notBy, details, schema, timeout } = options;
  checkPeople(approvers, `approvers of ${of}`);
  checkPeople(notBy, `notBy of ${of}`);
  checkSchema(schema, `schema of ${of}`);
  if (approvers?.length === 0)
    throw invalid(`approvers of ${of} is empty, so nobody could decide. Name someone, or leave it out.`);
  // A schema that a library built carries more than JSON.
  const jsonSchema = schema && JSON.parse(JSON.stringify(toJsonSchema(schema) ?? {}));
  const body = encode({ kind, approvers, notBy, details, schema: jsonSchema }, `details of ${of}`);
  const parse = (payload: unknown) => {
    const answer = payload as Decision;
    const value =
      answer.decision === "approved" ? validate(schema, answer.value, `The answer to ${of}`) : answer.value;
    return value instanceof Promise
      ? value.then((parsed) => ({ ...answer, value: parsed }))
      : { ...answer, value };
  };
  const plan = {
    event: kind,
    request: { inbox: APPROVAL_INBOX, body },
    due: toDue(timeout, `timeout of ${of}`),
    parse,
  };
  return execution.ask(new RequestOperation(execution, name, plan));
}
