// The loop of model calls and tool calls, each a step inside the turn. Steps are numbered by their place in the
// conversation, so after a crash the loop finds the result of one that had finished.
import {
  APICallError,
  type AssistantModelMessage,
  asSchema,
  jsonSchema,
  LoadAPIKeyError,
  type ModelMessage,
  streamText,
  type Tool,
  type ToolCallPart,
  type ToolResultPart,
  type ToolSet,
} from "ai";
import type { StepContext } from "../../code/types.ts";
import { messageOf, NonRetryableError, quote } from "../../values/errors.ts";
import { toJson } from "../../values/json.ts";
import { SENSITIVE } from "../../values/run.ts";
import { cachedParts } from "../../values/usage.ts";
import { AgentFailure, type Session, type SessionSetup, type Turn } from "../runtime.ts";
import { TOOLS, toolNamed } from "../tools.ts";
import type { PromptKind } from "../types.ts";
import type { LanguageModel, ModelOptions } from "./model.ts";
import { refusalOf, type ToolSettings } from "./model-approval.ts";

type Output = ToolResultPart["output"];

interface Remembered {
  turn: string;
  message: ModelMessage;
}

const NO_KEY = "Give the provider a valid API key.";

const STOPS: Record<string, string> = { length: "its limit on tokens", "content-filter": "a content filter" };

const failed = (value: string): Output => ({ type: "error-text", value });

const partsOf = (message: ModelMessage | undefined) =>
  message?.role === "assistant" && typeof message.content !== "string" ? message.content : [];

async function parsed(schema: Tool["inputSchema"], value: unknown): Promise<unknown> {
  const checked = (await asSchema(schema).validate?.(value)) ?? { success: true, value };
  if (!checked.success) throw checked.error;
  return checked.value;
}

/** Marks what another attempt cannot cure. */
function classify(error: unknown): unknown {
  const status = APICallError.isInstance(error) && !error.isRetryable ? error.statusCode : undefined;
  const login = LoadAPIKeyError.isInstance(error) || status === 401;
  if (!login && !(status && status >= 400)) return error;
  return Object.assign(new NonRetryableError(messageOf(error)), { login });
}

export class ModelSession implements Session {
  readonly remembers: boolean;
  readonly instructed = true;
  readonly answersBy = ["tools"] as const;
  private readonly model: LanguageModel;
  private readonly options: ModelOptions;
  private readonly instructions?: string;
  private readonly tools: ToolSet;
  private readonly messages: ModelMessage[];
  private lastTurn?: string;

  constructor(model: LanguageModel, options: ModelOptions, setup: SessionSetup) {
    const memory = setup.memory() as Remembered[];
    this.model = model;
    this.options = options;
    this.instructions = setup.instructions;
    this.tools = (options.tools ?? {}) as ToolSet;
    this.messages = memory.map(({ message }) => message);
    this.lastTurn = memory.at(-1)?.turn;
    this.remembers = memory.length > 0;
  }

  async prompt({ kind, text }: { kind: PromptKind; text: string }, turn: Turn): Promise<undefined> {
    // After a crash it goes on from its last message, and need not be told.
    const goesOn = kind === "resume" && this.lastTurn === turn.id;
    await this.answerCalls(turn, (call, index) =>
      goesOn ? this.use(call, index, turn) : failed("It was cut off."),
    );
    if (!goesOn) this.add(turn, { role: "user", content: text });
    while (!turn.done && this.messages.at(-1)?.role !== "assistant") {
      let asked = false;
      const message = await turn
        .step("model", this.messages.length, this.options.modelStep ?? {}, (step) => {
          asked = true;
          return this.generate(step, turn);
        })
        .catch((error) => {
          const reason = `The model failed: ${messageOf(error)}`;
          if (!(error instanceof NonRetryableError)) throw new Error(reason);
          throw new AgentFailure(reason, "login" in error && error.login ? NO_KEY : undefined);
        });
      // Providers refuse a history that holds an empty reply.
      if (message) this.add(turn, message);
      for (const part of partsOf(message))
        if (part.type === "text") turn.say({ type: "text", text: part.text }, true);
      await this.answerCalls(turn, (call, index) => this.use(call, index, turn));
      if (message && this.messages.at(-1) !== message) continue;
      if (asked) break;
      // It stopped in a recorded reply. A retry of the run would find that reply each time, and never ask.
      this.add(turn, { role: "user", content: text });
    }
    return undefined;
  }

  private add(turn: Turn, message: ModelMessage): void {
    this.messages.push(message);
    this.lastTurn = turn.id;
    turn.remember({ turn: turn.id, message } satisfies Remembered);
  }

  private async generate(step: StepContext, turn: Turn): Promise<AssistantModelMessage | undefined> {
    const own = TOOLS.map(({ name, description, inputSchema }) => [
      name,
      { description, inputSchema: jsonSchema(inputSchema) },
    ]);
    const described = Object.entries(this.tools).map(([name, tool]) => [
      name,
      { ...tool, execute: undefined, needsApproval: undefined },
    ]);
    // Approval is decided when the call is made.
    const { toolApproval: _, ...settings } = this.options.settings ?? {};
    const result = streamText({
      ...settings,
      model: this.model as string,
      system: this.instructions,
      messages: this.messages,
      tools: Object.fromEntries([...described, ...own]),
      abortSignal: step.signal,
      maxRetries: 0,
      onError() {},
    });
    let trouble: { error: unknown } | undefined;
    for await (const part of result.fullStream) {
      if (part.type === "text-delta") await step.stream({ type: "text", text: part.text });
      else if (part.type === "reasoning-delta") await step.stream({ type: "thought", text: part.text });
      else if (part.type === "error") trouble ??= part;
      else if (part.type === "finish-step") {
        const { inputTokens = 0, outputTokens = 0 } = part.usage;
        const provider = typeof this.model === "string" ? undefined : this.model.provider.split(".")[0];
        const cached = cachedParts(inputTokens, part.usage.inputTokenDetails);
        turn.spend({ model: part.response.modelId, provider, inputTokens, outputTokens, ...cached });
        turn.stoppedBy(STOPS[part.finishReason]);
      }
    }
    if (trouble) throw classify(trouble.error);
    const message = (await result.response).messages.find((reply) => reply.role === "assistant");
    return message;
  }

  /** Gives a result for each call in the last message. */
  private async answerCalls(
    turn: Turn,
    answer: (call: ToolCallPart, index: number) => Output | Promise<Output>,
  ) {
    const calls = partsOf(this.messages.at(-1)).flatMap((part) =>
      part.type === "tool-call" && !part.providerExecuted ? part : [],
    );
    if (calls.length === 0) return;
    const content: ToolResultPart[] = [];
    for (const call of calls) {
      const { toolCallId, toolName } = call;
      content.push({ type: "tool-result", toolCallId, toolName, output: await answer(call, content.length) });
    }
    this.add(turn, { role: "tool", content });
  }

  private async use(call: ToolCallPart, index: number, turn: Turn): Promise<Output> {
    const { toolName: title, input } = call;
    const own = toolNamed(title);
    if (own) {
      const { accepted, message } = await own.call(turn, Object(input));
      return accepted ? { type: "text", value: message } : failed(message);
    }
    const tool = Object.hasOwn(this.tools, title) ? this.tools[title] : undefined;
    if (!tool) return failed(`There is no tool ${quote(title)}.`);
    const output = await this.execute(tool, call, index, turn).catch((error) => failed(messageOf(error)));
    const value = "value" in output ? output.value : undefined;
    const hidden = this.options.toolStep?.sensitive && output.type !== "error-text";
    const text = JSON.stringify({ input, output: hidden ? SENSITIVE : value });
    turn.say({ type: "tool", title, status: output.type === "error-text" ? "failed" : "completed", text });
    return output;
  }

  private async execute(tool: Tool, call: ToolCallPart, index: number, turn: Turn): Promise<Output> {
    const { toolName, toolCallId } = call;
    const settings: ToolSettings = this.options.settings ?? {};
    const input = await parsed(tool.inputSchema, call.input);
    const given = settings.toolsContext?.[toolName];
    const { contextSchema } = tool as { contextSchema?: Tool["inputSchema"] };
    const context = {
      toolCallId,
      messages: this.messages.slice(0, -1),
      context: contextSchema ? await parsed(contextSchema, given) : given,
    };
    const permits = () => turn.permits({ kind: "other", title: toolName, input: call.input });
    const refusal = await refusalOf(permits, this.tools, { ...call, input }, context, settings);
    if (refusal) return failed(refusal);
    const config = { retries: { limit: 0 }, ...this.options.toolStep };
    const name = index === 0 ? `tool ${toolName}` : `tool ${toolName} (${index + 1})`;
    return turn.step(name, this.messages.length, config, async ({ signal, idempotencyKey }) => {
      const options = { ...context, abortSignal: signal, idempotencyKey };
      let output = await tool.execute?.(input, options);
      // A tool may yield progress, and its last value is the result.
      if (Symbol.asyncIterator in Object(output)) for await (output of output);
      if (tool.toModelOutput) return tool.toModelOutput({ toolCallId, input, output });
      return typeof output === "string"
        ? { type: "text", value: output }
        : { type: "json", value: toJson(output) };
    });
  }
}
