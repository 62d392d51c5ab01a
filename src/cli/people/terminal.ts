// Under `stepwell run`, puts approvals to the person at the terminal. The engine applies the same rules as anywhere.
import { execFile } from "node:child_process";
import { hostname, userInfo } from "node:os";
import { promisify } from "node:util";
import type { Engine } from "../../create-engine.ts";
import {
  type Approval,
  approvalsOf,
  type Decision,
  type Person,
  refusalOf,
} from "../../engine/api/approvals.ts";
import type { Core } from "../../engine/core.ts";
import { Audit } from "../../server/audit.ts";
import { checkEmail, findPerson, senderOf } from "../../server/people/people.ts";
import { messageOf, quote, StepwellError } from "../../values/errors.ts";
import { toJson } from "../../values/json.ts";
import { note } from "../output.ts";
import { block, inTurn, readLine } from "../prompt.ts";

/** How soon a question goes away once it has been answered elsewhere. */
const RECHECK_MS = 500;

const pretty = (value: unknown) => JSON.stringify(toJson(value), null, 2);

export async function addressAtTerminal(): Promise<string> {
  const fromGit = () =>
    promisify(execFile)("git", ["config", "user.email"]).then(
      ({ stdout }) => stdout.trim(),
      () => "",
    );
  return checkEmail(
    process.env.STEPWELL_PERSON || (await fromGit()) || `${userInfo().username}@${hostname()}`,
  );
}

/** One who has not been added counts as an operator: they hold the database. */
async function personAtTerminal(core: Core): Promise<Person> {
  const email = await addressAtTerminal();
  return senderOf((await findPerson(core, email)) ?? { email, role: "operator" });
}

async function readDecision({ schema }: Approval, signal: AbortSignal): Promise<Decision | undefined> {
  for (;;) {
    const line = await readLine("Approve? yes or no, then any note: ", signal);
    if (line === undefined) return undefined;
    const [, word, remark] = /^\s*(y|yes|n|no)(?:[\s,]+(.*?))?\s*$/i.exec(line) ?? [];
    if (!word) continue;
    const answer = { note: remark || undefined };
    if (/^n/i.test(word)) return { ...answer, decision: "rejected" };
    if (!schema) return { ...answer, decision: "approved" };
    block("It needs a value that fits:", pretty(schema));
    const text = await readLine("The value, as JSON: ", signal);
    if (text === undefined) return undefined;
    try {
      return { ...answer, decision: "approved", value: JSON.parse(text) };
    } catch (error) {
      note(`That is not JSON: ${messageOf(error)}`, "red");
    }
  }
}

async function ask(engine: Engine, project: string, approval: Approval, signal: AbortSignal): Promise<void> {
  const { approvalId, name, workflow, details } = approval;
  const person = await personAtTerminal(engine.core);
  const refusal = refusalOf(approval, person);
  if (refusal) return note(`You are not asked about ${quote(name)}: ${refusal}`, "yellow");
  block(
    `${workflow} asks you, ${person.email}, for ${quote(name)}:`,
    details === undefined ? "" : pretty(details),
  );
  for (;;) {
    const decision = await readDecision(approval, signal);
    if (!decision) return;
    const entry = new Audit(engine.core).note(project, "decide_approval", person, approvalId);
    try {
      await engine.project(project, person).approvals.decide(approvalId, decision);
      return await entry.saved();
    } catch (error) {
      if (!(error instanceof StepwellError)) throw error;
      await entry.refuse(error.code);
      note(`error: ${error.message}`, "red");
      if (error.code === "not_waiting" || error.code === "already_sent") return;
    }
  }
}

/** Asks about the request that `op` opened, for as long as it is open. */
export function askAtTerminal(engine: Engine, runId: string, op: string): void {
  const find = async () => {
    const { state } = await engine.core.reader.load(runId);
    // An agent's question takes a reply in words, and is asked as that.
    const approval = approvalsOf(state).find((open) => open.op === op && open.kind !== "question");
    return approval && { approval, project: state.start.project };
  };
  inTurn(async () => {
    const found = engine.core.closing ? undefined : await find();
    if (!found) return;
    const closed = new AbortController();
    const recheck = async () => (await find().catch(() => found)) || closed.abort();
    const timer = setInterval(recheck, RECHECK_MS);
    await ask(engine, found.project, found.approval, closed.signal).finally(() => clearInterval(timer));
  });
}
