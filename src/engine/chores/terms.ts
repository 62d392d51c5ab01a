// Which run a debounced start joins follows from its input, by the workflow's code. So a process without that
// code asks a node that has it for the start's terms.
import type { Terms } from "../../kernel/events.ts";
import type { StoredRecord } from "../../store/store.ts";
import { decode, type Payload } from "../../values/codec.ts";
import { digest } from "../../values/digest.ts";
import { StepwellError } from "../../values/errors.ts";
import { type Failure, toFailure, toThrown } from "../../values/failure.ts";
import type { Core } from "../core.ts";
import { REPLY_SPACE } from "../dispatch.ts";
import { liveNodes } from "../membership.ts";
import { sleep } from "../runtime.ts";

const TERMS_SPACE = "terms";
const LEASE_MS = 2000;
const PATIENCE_MS = 30_000;
const MAX_PAUSE_MS = 100;

interface Question {
  name: string;
  version: number;
  project: string;
  input: Payload;
}

type Answer = { terms: Terms } | { error: Failure };

const prefixOf = ({ name, version }: Pick<Question, "name" | "version">) => `${digest(name, version)}/`;

export async function askTerms(core: Core, program: string, question: Question): Promise<Terms> {
  const unserved = () =>
    new StepwellError(
      "unserved_workflow",
      `${question.name} is debounced, so starting it needs its code, and no running process has answered for version ${question.version}. Start one, or give runs.start the workflow itself. No run was started.`,
    );
  if (![...(await liveNodes(core)).values()].some(({ programs }) => programs.includes(program)))
    throw unserved();
  const key = prefixOf(question) + core.ids.hex(16);
  const [asked, answered] = [
    { space: TERMS_SPACE, key },
    { space: REPLY_SPACE, key },
  ];
  await core.committer.write([{ ...asked, value: JSON.stringify(question), dueAt: 0 }]);
  const until = core.clock.now() + PATIENCE_MS;
  let reply: StoredRecord | undefined;
  for (let pauseMs = 2; !reply && core.clock.now() < until; pauseMs = Math.min(2 * pauseMs, MAX_PAUSE_MS)) {
    await sleep(core.clock, pauseMs);
    core.checkOpen();
    reply = await core.reader.record(answered);
  }
  await core.committer.write([asked, answered]);
  if (!reply) throw unserved();
  const answer = JSON.parse(reply.value) as Answer;
  if ("error" in answer) throw toThrown(answer.error);
  return answer.terms;
}

async function answerTerms(core: Core, { space, key, value, version: expect }: StoredRecord): Promise<void> {
  const { name, version, project, input } = JSON.parse(value) as Question;
  let answer: Answer;
  try {
    const workflow = await core.catalog.find(project, name, version);
    answer = { terms: await workflow.terms(decode(input), project) };
  } catch (error) {
    answer = { error: toFailure(error) };
  }
  await core.committer.write([
    { space, key, expect },
    { space: REPLY_SPACE, key, value: JSON.stringify(answer), dueAt: core.clock.now() + PATIENCE_MS },
  ]);
}

export function serveTerms(core: Core): void {
  const prefixes = core.catalog
    .all()
    .filter(({ debounced }) => debounced)
    .map(prefixOf);
  if (prefixes.length === 0) return;
  core.chores.addLane({
    spaces: [TERMS_SPACE],
    prefixes: () => prefixes,
    leaseMs: LEASE_MS,
    prompt: true,
    handle: (record) => answerTerms(core, record),
  });
}
