// One ACP session in one process.
import { createRequire } from "node:module";
import { Readable, Writable } from "node:stream";
import {
  type AgentCapabilities,
  type ClientConnection,
  client,
  type InitializeResponse,
  type McpServer,
  type NewSessionRequest,
  type NewSessionResponse,
  ndJsonStream,
  PROTOCOL_VERSION,
  RequestError,
  type RequestPermissionRequest,
  type RequestPermissionResponse,
  type SessionUpdate,
  type StopReason,
  type ToolCallUpdate,
  type Usage,
} from "@agentclientprotocol/sdk/unstable";
import { atMost, systemClock } from "../../engine/runtime.ts";
import { formatMs } from "../../values/duration.ts";
import { messageOf } from "../../values/errors.ts";
import { cachedParts } from "../../values/usage.ts";
import { AgentFailure, type Session, type SessionSetup, type Turn } from "../runtime.ts";
import type { Launch } from "./acp.ts";
import { actionOf, isOwnTool, outputOf } from "./acp-calls.ts";
import { type AgentProcess, startProcess } from "./process.ts";

/** How long a process whose pipes have closed gets to exit, which tells why they did. */
const EXIT_MS = 2000;
/** How long a first prompt waits for an agent that is slow to read its tools. */
const LIST_MS = 15_000;

/** How long a process gets to say that it speaks the protocol. One that is fetched by `npx` needs much of this. */
const GREETING_MS = 120_000;

const STOPS: Partial<Record<StopReason, string>> = {
  max_tokens: "its limit on tokens",
  max_turn_requests: "its limit on requests to its model",
  cancelled: "a cancel of its own",
};

/** The session's running cost, as last reported. */
interface CostNote {
  id: string;
  totalUsd: number;
}

type Opened = Omit<NewSessionResponse, "sessionId">;

class AcpSession implements Session {
  id = "";
  remembers = false;
  answersBy: Session["answersBy"] = ["shell"];
  private readonly launch: Launch;
  private readonly setup: SessionSetup;
  private readonly process: AgentProcess;
  private readonly connection: ClientConnection;
  private readonly calls = new Map<string, ToolCallUpdate>();
  private model: string;
  private totalUsd = 0;
  private listed?: Promise<void>;
  /** Until then, updates are the agent's replay of its history. */
  private prompted = false;

  constructor(name: string, launch: Launch, setup: SessionSetup, process: AgentProcess) {
    this.model = name;
    this.launch = launch;
    this.setup = setup;
    this.process = process;
    const input = Readable.toWeb(process.stdout) as ReadableStream<Uint8Array>;
    this.connection = client({ name: "stepwell" })
      .onNotification("session/update", ({ params }) => this.hear(params.update))
      .onRequest("session/request_permission", ({ params }) => this.decide(params))
      .connect(ndJsonStream(Writable.toWeb(process.stdin), input));
    void process.gone.then((reason) => this.connection.close(reason));
    void process.gone.then(setup.lost);
  }

  async open(): Promise<void> {
    const { agent } = this.connection;
    const { cwd, resume } = this.setup;
    const { mode, meta, costRestarts, slowToList } = this.launch;
    const can = await this.greet();
    const request: NewSessionRequest = {
      cwd,
      mcpServers: can?.mcpCapabilities?.http ? [await this.tools()] : [],
      _meta: meta,
    };
    const method = can?.sessionCapabilities?.resume ? "session/resume" : can?.loadSession && "session/load";
    let opened: Opened | undefined;
    if (resume !== undefined && method) {
      this.id = resume;
      // It fails on a machine that lacks the agent's files, and the transcript then stands in for them.
      opened = await agent.request(method, { ...request, sessionId: resume }).then(Object, () => undefined);
    }
    this.remembers = opened !== undefined;
    if (!opened) {
      const created = await agent.request("session/new", request);
      this.id = created.sessionId;
      opened = created;
    }
    if (mode && opened.modes?.currentModeId !== mode)
      await agent.request("session/set_mode", { sessionId: this.id, modeId: mode });
    if (slowToList) await atMost(systemClock, LIST_MS, Promise.race([this.listed, this.process.gone]));
    const model = opened.configOptions?.find(({ category }) => category === "model")?.currentValue;
    if (typeof model === "string" && model) this.model = model;
    // A new session counts from nothing, even under an id that an earlier one had.
    const costs = costRestarts || !this.remembers ? [] : (this.setup.memory() as CostNote[]);
    this.totalUsd = costs.findLast(({ id }) => id === this.id)?.totalUsd ?? 0;
  }

  async prompt({ text }: { text: string }, turn: Turn) {
    this.prompted = true;
    const { usage, stopReason } = await this.connection.agent
      .request("session/prompt", { sessionId: this.id, prompt: [{ type: "text", text }] })
      .catch((error) => this.explain(error));
    this.calls.clear();
    if (usage) this.spend(usage, turn);
    turn.stoppedBy(STOPS[stopReason]);
    if (stopReason !== "refusal") return undefined;
    return { kind: "unanswered", reason: "The agent refused the request." } as const;
  }

  async explain(error: unknown): Promise<never> {
    const { command, login } = this.launch;
    if (error instanceof AgentFailure) throw error;
    if (error instanceof RequestError && error.code === RequestError.authRequired().code)
      throw new AgentFailure(`The agent ${command} is not logged in.`, login);
    const gone =
      error instanceof RequestError ? undefined : await atMost(systemClock, EXIT_MS, this.process.gone);
    const details = error instanceof RequestError && error.data ? ` ${JSON.stringify(error.data)}` : "";
    throw gone ?? new Error(`The agent ${command} failed: ${messageOf(error)}${details}`);
  }

  private async greet(): Promise<AgentCapabilities | undefined> {
    const { command } = this.launch;
    const { version } = createRequire(import.meta.url)("stepwell/package.json");
    const greeting: Promise<InitializeResponse> = this.connection.agent.request("initialize", {
      protocolVersion: PROTOCOL_VERSION,
      clientInfo: { name: "stepwell", version },
    });
    const answer = await atMost(systemClock, GREETING_MS, greeting);
    if (answer?.protocolVersion === PROTOCOL_VERSION) return answer.agentCapabilities;
    throw new AgentFailure(
      answer
        ? `The agent ${command} speaks version ${answer.protocolVersion} of the Agent Client Protocol, and Stepwell speaks version ${PROTOCOL_VERSION}. Use a release of the agent that speaks that.`
        : `The agent ${command} did not answer within ${formatMs(GREETING_MS)} of starting. Check that its args have it speak the Agent Client Protocol on standard input and output.`,
    );
  }

  private async tools(): Promise<McpServer> {
    let onListed: (() => void) | undefined;
    this.listed = new Promise((resolve) => {
      onListed = resolve;
    });
    const { name, url, token } = await this.setup.mcp(onListed);
    this.answersBy = ["tools", "shell"];
    return { type: "http", name, url, headers: [{ name: "Authorization", value: `Bearer ${token}` }] };
  }

  private hear(update: SessionUpdate): void {
    const turn = this.prompted ? this.setup.turn() : undefined;
    if (!turn) return;
    const kind = update.sessionUpdate;
    if (kind === "agent_message_chunk" || kind === "agent_thought_chunk") {
      const type = kind === "agent_message_chunk" ? "text" : "thought";
      if (update.content.type === "text") turn.say({ type, text: update.content.text });
    } else if (kind === "tool_call" || kind === "tool_call_update") {
      const isNew = !this.calls.has(update.toolCallId);
      const call = this.merge(update);
      const ended = update.status === "completed" || update.status === "failed" ? update.status : undefined;
      if (isOwnTool(call) || !(isNew || ended)) return;
      turn.say({
        type: "tool",
        title: actionOf(call).title,
        status: ended ?? "started",
        text: ended && outputOf(call),
      });
      if (ended) this.calls.delete(call.toolCallId);
    } else if (kind === "usage_update" && update.cost?.currency === "USD")
      this.charge(update.cost.amount, turn);
  }

  /** An update holds only what has changed. */
  private merge(update: ToolCallUpdate): ToolCallUpdate {
    const changes = Object.entries(update).filter(([, value]) => value !== null && value !== undefined);
    const call = { ...this.calls.get(update.toolCallId), ...Object.fromEntries(changes) } as ToolCallUpdate;
    this.calls.set(call.toolCallId, call);
    return call;
  }

  private async decide({ toolCall, options }: RequestPermissionRequest): Promise<RequestPermissionResponse> {
    const call = this.merge(toolCall);
    const granted =
      isOwnTool(call) || (await this.setup.turn()?.permits(actionOf(call, this.launch.commandInTitle)));
    // Never "always", which the agent would write into its settings.
    const option = options.find(({ kind }) => kind === (granted ? "allow_once" : "reject_once"));
    return {
      outcome: option ? { outcome: "selected", optionId: option.optionId } : { outcome: "cancelled" },
    };
  }

  /** Charged as it comes, since a prompt that is cut off reports nothing. */
  private charge(totalUsd: number, turn: Turn): void {
    if (totalUsd === this.totalUsd || !(totalUsd > 0)) return;
    const costUsd = totalUsd > this.totalUsd ? totalUsd - this.totalUsd : totalUsd;
    this.totalUsd = totalUsd;
    turn.spend({ model: this.model, inputTokens: 0, outputTokens: 0, costUsd });
    turn.remember({ id: this.id, totalUsd } satisfies CostNote);
  }

  private spend(usage: Usage, turn: Turn): void {
    // Agents differ on whether cached tokens are part of the input, and thoughts of the output.
    const total = Math.max(usage.totalTokens, usage.inputTokens + usage.outputTokens);
    const cached = (usage.cachedReadTokens ?? 0) + (usage.cachedWriteTokens ?? 0);
    const inputTokens = Math.min(usage.inputTokens + cached, total - usage.outputTokens);
    const costUsd = this.totalUsd > 0 ? 0 : undefined;
    const parts = cachedParts(inputTokens, {
      cacheReadTokens: usage.cachedReadTokens,
      cacheWriteTokens: usage.cachedWriteTokens,
    });
    turn.spend({ model: this.model, inputTokens, outputTokens: total - inputTokens, ...parts, costUsd });
  }
}

export async function openSession(name: string, launch: Launch, setup: SessionSetup): Promise<Session> {
  const { signal } = setup;
  signal.throwIfAborted();
  const env = { TRACEPARENT: setup.traceparent, ...launch.env };
  const process = await startProcess({ ...launch, env }, setup.cwd);
  if (signal.aborted) process.kill();
  signal.addEventListener("abort", process.kill);
  const session = new AcpSession(name, launch, setup, process);
  await session.open().catch((error) => session.explain(error));
  return session;
}
