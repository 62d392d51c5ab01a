// One attempt of a turn, from its place in the agent's queue to its outcome.
import { policyOf } from "../code/config.ts";
import { currentScope, escapeName, type Scope } from "../code/scope.ts";
import { StepOperation, Unanswered } from "../code/step.ts";
import { AttemptContext } from "../code/step-context.ts";
import type { StepBody, StepConfig } from "../code/types.ts";
import type { Core } from "../engine/core.ts";
import { priced } from "../engine/prices.ts";
import { encode } from "../values/codec.ts";
import { toMs } from "../values/duration.ts";
import { messageOf, quote } from "../values/errors.ts";
import { MAX_NOTE_BYTES } from "../values/limits.ts";
import type { Usage } from "../values/run.ts";
import { totalUsage } from "../values/usage.ts";
import type { Job } from "./agents.ts";
import { checkAnswer, schemaTextOf } from "./answers.ts";
import { closesAgent, NOTES } from "./conversation.ts";
import { deskOf } from "./desk.ts";
import { Messenger } from "./messenger.ts";
import { moved, type NudgeEvent, type NudgeRules, type NudgeState, nextMove } from "./nudges.ts";
import { askPermission, putQuestion } from "./people.ts";
import { isGranted } from "./permissions.ts";
import { LINGERING_NUDGE, NUDGE, resumption } from "./prompts.ts";
import { Recorder } from "./recorder.ts";
import { type Action, AgentFailure, type Receipt, type Turn } from "./runtime.ts";
import { refusal, TURN_OVER } from "./tools.ts";
import { TurnClock } from "./turn-clock.ts";
import type { NoAnswer, PromptKind, TranscriptEntry } from "./types.ts";

/** How long an agent whose answer was accepted gets to stop, which is when it reports its tokens. */
export const WRAP_UP_MS = 30_000;

const CANCELLED: NoAnswer = { kind: "cancelled", reason: "The agent was closed." };
const TIMED_OUT: NoAnswer = { kind: "timed-out", reason: "The turn passed its deadline." };
const NO_TEXT = refusal(`Give some text, of at most ${MAX_NOTE_BYTES} characters.`);

const isText = (text: unknown): text is string =>
  typeof text === "string" && text.trim() !== "" && text.length <= MAX_NOTE_BYTES;

function failure(error: unknown): NoAnswer {
  const known = error instanceof AgentFailure ? error : undefined;
  return {
    kind: "failed",
    reason: messageOf(error),
    retryable: !known,
    ...(known?.login && { login: known.login }),
  };
}

export class Supervisor implements Turn {
  readonly id: string;
  readonly runId: string;
  readonly prompt: string;
  readonly label: string;
  readonly context: AttemptContext;
  private readonly job: Job;
  readonly core: Core;
  private readonly scope = currentScope.getStore() as Scope;
  private readonly recorder: Recorder;
  private readonly clock: TurnClock;
  private readonly spent: Usage[];
  /** What earlier attempts added to the transcript. */
  private readonly past: TranscriptEntry[];
  private messenger?: Messenger;
  private rules: NudgeRules = { nudge: false };
  private state: NudgeState = {};
  private stopTimer?: () => void;
  private answer?: { value: unknown };
  private questions: number;
  /** A person's reply that the agent is still too busy to be given. */
  private reply?: string;
  private refused?: string;
  private limit?: string;
  private ending?: AbortController;
  private over = false;
  private resolve?: (ending?: NoAnswer) => void;

  constructor(job: Job, context: AttemptContext) {
    const { execution, conversation } = job.agent;
    const { core, state } = execution.host;
    this.id = job.op;
    this.runId = state.id;
    this.prompt = job.prompt;
    this.label = job.label;
    this.job = job;
    this.context = context;
    this.core = core;
    this.recorder = new Recorder(context);
    const calledAt = state.ops.get(job.op)?.openedAt ?? core.clock.now();
    this.clock = new TurnClock(core.clock, context, job.due, calledAt, () => this.end(TIMED_OUT));
    this.spent = [...conversation.spentBy(job.op)];
    this.past = context.attempt > 1 ? conversation.transcript(job.op) : [];
    this.questions = this.past.filter(({ type }) => type === "question").length;
  }

  get done(): boolean {
    return this.over || this.answer !== undefined || this.state.asking === true;
  }

  async run(): Promise<unknown> {
    const { agent, schema } = this.job;
    const compiling = schemaTextOf(schema);
    deskOf(this.core).onRealWork?.(compiling);
    const schemaText = await compiling;
    const cancel = () => this.end(CANCELLED);
    const accepted = this.past.find((entry) => entry.type === "answer");
    if (accepted) this.answer = await checkAnswer(accepted.value, schema);
    const ending = await new Promise<NoAnswer | undefined>((resolve) => {
      this.resolve = resolve;
      if (accepted || agent.shut || this.scope.dead) return cancel();
      agent.cancels.add(cancel);
      this.context.signal.addEventListener("abort", cancel);
      this.begin(schemaText).catch((error) => this.end(failure(error)));
    });
    agent.cancels.delete(cancel);
    const usage = totalUsage(this.spent);
    if (this.answer) return { kind: "answered", answered: true, value: this.answer.value, usage };
    return new Unanswered({ ...ending, answered: false, usage });
  }

  async submit(result: unknown): Promise<Receipt> {
    if (this.over) return TURN_OVER;
    let checked: Awaited<ReturnType<typeof checkAnswer>>;
    try {
      checked = await checkAnswer(result, this.job.schema);
      encode({ value: checked.value }, "The result");
    } catch (error) {
      const text = messageOf(error).slice(0, MAX_NOTE_BYTES);
      this.say({ type: "invalid", text });
      return refusal(`${text}\nCorrect it, and send it again.`);
    }
    if (this.over) return TURN_OVER;
    if (this.answer) return refusal("A result has been accepted already, and only the first counts.");
    const kept = this.recorder.keep({ type: "answer", value: checked.sent });
    this.answer = checked;
    this.stopTimer?.();
    if (!(await kept)) return TURN_OVER;
    if (!this.messenger?.busy) this.end();
    else if (!this.over) this.stopTimer = this.core.clock.after(WRAP_UP_MS, () => this.end());
    return { accepted: true, message: "Accepted. Stop here." };
  }

  async wait(reason: unknown, timeout?: unknown): Promise<Receipt> {
    if (this.over) return TURN_OVER;
    if (!isText(reason)) return NO_TEXT;
    try {
      this.move({ type: "waiting", ms: timeout === undefined ? undefined : toMs(timeout, "timeout") });
    } catch (error) {
      return refusal(messageOf(error));
    }
    await this.recorder.keep({ type: "waiting", text: reason });
    return { accepted: true, message: "Noted. Your deadline is unchanged." };
  }

  async ask(question: unknown): Promise<Receipt> {
    if (this.over || this.answer) return TURN_OVER;
    if (!isText(question)) return NO_TEXT;
    if (this.state.asking) return refusal("Your last question is still open. Stop, and wait for its reply.");
    const kept = this.recorder.keep({ type: "question", text: question });
    this.awaitReply(++this.questions, question);
    if (!(await kept)) return TURN_OVER;
    return { accepted: true, message: "Asked. Stop here: the reply will be your next message." };
  }

  async permits(action: Action): Promise<boolean> {
    const { agent } = this.job;
    let granted = await isGranted(action, agent.options);
    if (!granted && agent.options.allow === "ask" && !this.over) {
      const release = this.clock.hold();
      granted = await askPermission(agent, this.scope, action).finally(release);
    }
    if (!granted) {
      this.refused = action.title;
      this.say({ type: "tool", title: action.title, status: "refused" });
    }
    return granted && !this.over;
  }

  say(entry: TranscriptEntry, streamed?: boolean): void {
    if (this.over) return;
    this.recorder.add(entry, streamed);
    if (!this.messenger?.busy) this.move({ type: "heard" });
  }

  stoppedBy(limit: string | undefined): void {
    this.limit = limit;
  }

  spend(reported: Usage): void {
    const usage = priced(reported, this.core.settings.prices);
    this.spent.push(usage);
    this.context.usage(usage);
  }

  remember(value: unknown): void {
    // A model's memory holds what its tools gave, sensitive or not.
    void this.context.keep(NOTES.memory, { runtime: this.messenger?.runtime.name, value }, true);
  }

  step<Output>(name: string, number: number, config: StepConfig, body: StepBody<Output>): Promise<Output> {
    const { execution } = this.job.agent;
    const id = `${this.scope.path}step:${escapeName(name)}#${number}`;
    const policy = policyOf(config, `step ${quote(name)}`);
    return execution.ask(new StepOperation(execution, this.scope, id, name, policy, body));
  }

  private async begin(schemaText: string): Promise<void> {
    const { past, job } = this;
    const { agent, nudge } = job;
    const last = past.findLast(
      (entry) => entry.type === "question" || (entry.type === "prompt" && entry.kind === "reply"),
    );
    if (last?.type === "question") this.awaitReply(this.questions, last.text);
    this.clock.run();
    await this.queue();
    if (this.over) return;
    if (past.length === 0 && agent.isClosed(Infinity)) return this.end(CANCELLED);
    const runtime = deskOf(this.core).runtimeOf(agent.options);
    const { lingers, patient } = runtime;
    this.rules = { nudge: nudge === undefined ? !patient : nudge !== false, lingers, patient };
    this.messenger = new Messenger(agent, runtime, this, this.recorder, schemaText);
    if (this.state.asking) this.stopped();
    else if (past.length === 0) this.send("first", job.prompt);
    else this.send("resume", resumption(job.prompt, past));
  }

  /** A turn that only waits for the agent holds no permit. */
  private async queue(): Promise<void> {
    const attempt = AttemptContext.attemptOf(this.context);
    let queued = false;
    await new Promise<void>((admitted) => {
      queued = !this.job.agent.conversation.enqueue(this.id, admitted);
      if (queued) attempt.suspend();
    });
    if (queued) attempt.resume();
  }

  private send(kind: PromptKind, text: string): void {
    const sent = this.messenger?.send(kind, text);
    this.move({ type: kind === "nudge" ? "nudged" : "prompted" });
    sent?.then(
      (ending) => (ending ? this.end(ending) : this.stopped()),
      (error) => this.end(failure(error)),
    );
  }

  private stopped(): void {
    const { reply } = this;
    if (this.over) return;
    this.reply = undefined;
    if (this.answer) this.end();
    else if (reply !== undefined) this.send("reply", reply);
    else {
      if (this.state.asking) this.messenger?.pause();
      this.move({ type: "stopped" });
    }
  }

  private awaitReply(number: number, question: string): void {
    const release = this.clock.hold();
    this.move({ type: "asked" });
    this.ending ??= new AbortController();
    putQuestion(this.job.agent, this.scope, number, question, this.ending.signal).then(
      ({ reply, at }) => {
        release(at);
        this.reply = reply;
        if (this.messenger?.busy === false) this.stopped();
      },
      (error) => this.end(failure(error)),
    );
  }

  private move(event: NudgeEvent): void {
    if (this.over || this.answer) return;
    const { clock } = this.core;
    this.state = moved(this.state, event, clock.now());
    this.stopTimer?.();
    const next = nextMove(this.state, this.rules);
    if (!next) return;
    const act = () => (next.move === "nudge" ? this.nudge() : this.giveUp());
    if (next.at > clock.now()) this.stopTimer = clock.after(next.at - clock.now(), act);
    else act();
  }

  private nudge(): void {
    const { nudge } = this.job;
    const own = typeof nudge === "object" ? nudge.prompt : undefined;
    this.send("nudge", own ?? (this.rules.lingers ? LINGERING_NUDGE : NUDGE));
  }

  private giveUp(): void {
    const cause = this.limit ? ` It was stopped by ${this.limit}.` : "";
    const silent = `The agent stopped without an answer${this.rules.nudge ? ", even after a nudge" : ""}.${cause}`;
    if (this.refused === undefined) this.end({ kind: "unanswered", reason: silent });
    else {
      const reason = `${silent} It had been refused ${quote(this.refused)}. If it needs that, widen \`allow\`.`;
      this.end({ kind: "blocked", reason });
    }
  }

  /** An accepted answer outranks any `ending`. */
  private end(ending?: NoAnswer): void {
    if (this.over) return;
    this.over = true;
    this.clock.end();
    this.stopTimer?.();
    this.ending?.abort();
    this.recorder.flush();
    this.messenger?.end(ending !== undefined && (closesAgent(ending.kind) || ending.kind === "cancelled"));
    this.resolve?.(ending);
  }
}
