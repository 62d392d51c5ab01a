// An ACP agent that does what its prompt says: `DO {"first": [moves], "nudge": […], "resume": […], "reply": […]}`.
// It keeps its sessions, and a log of what it sees, in the folder that it is given.
import { spawn } from "node:child_process";
import { randomUUID } from "node:crypto";
import { appendFileSync, existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { Readable, Writable } from "node:stream";
import { agent, ndJsonStream, PROTOCOL_VERSION, RequestError } from "@agentclientprotocol/sdk/unstable";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";

const [folder, flaw] = process.argv.slice(2);
const log = (entry) =>
  appendFileSync(join(folder, "log"), `${JSON.stringify({ pid: process.pid, ...entry })}\n`);
let tools;
let costUsd = 0;

async function connect([{ url, headers }]) {
  const requestInit = { headers: headers.map(({ name, value }) => [name, value]) };
  tools = new Client({ name: "small", version: "1" });
  await tools.connect(new StreamableHTTPClientTransport(new URL(url), { requestInit }));
}

function kindOf(text) {
  if (text.includes("You were interrupted")) return "resume";
  if (text.includes("The person ")) return "reply";
  return text.includes("DO {") ? "first" : "nudge";
}

async function make([move, argument], client, sessionId) {
  const update = (update) => client.notify("session/update", { sessionId, update });
  if (move === "say")
    return update({ sessionUpdate: "agent_message_chunk", content: { type: "text", text: argument } });
  if (move === "cost") {
    costUsd += argument;
    return update({
      sessionUpdate: "usage_update",
      used: 1,
      size: 2,
      cost: { amount: costUsd, currency: "USD" },
    });
  }
  if (move === "exit") process.exit(argument);
  if (move === "env") return log({ env: process.env });
  if (move === "hang") {
    const children = [false, true].map(
      (detached) => spawn("sleep", ["600"], { detached, stdio: "ignore" }).pid,
    );
    log({ children });
    return new Promise(() => {});
  }
  if (move === "permit") {
    const options = ["allow_always", "allow_once", "reject_once"].map((kind) => ({
      kind,
      optionId: kind,
      name: kind,
    }));
    const toolCall = { toolCallId: randomUUID(), title: "a tool", ...argument };
    const { outcome } = await client.request("session/request_permission", { sessionId, toolCall, options });
    return log({ permission: outcome.optionId });
  }
  return log({ receipt: await tools.callTool({ name: move, arguments: argument }) });
}

agent({ name: "small" })
  .onRequest("initialize", () => ({
    protocolVersion: flaw === "newer" ? 9 : PROTOCOL_VERSION,
    agentCapabilities: { mcpCapabilities: { http: true }, sessionCapabilities: { resume: {} } },
  }))
  .onRequest("session/new", async ({ params }) => {
    if (flaw === "logged-out") throw RequestError.authRequired();
    await connect(params.mcpServers);
    return { sessionId: flaw === "forgetful" ? "only" : randomUUID() };
  })
  .onRequest("session/resume", async ({ params }) => {
    if (flaw === "forgetful" || !existsSync(join(folder, params.sessionId)))
      throw RequestError.resourceNotFound();
    await connect(params.mcpServers);
    return {};
  })
  .onRequest("session/prompt", async ({ params: { sessionId, prompt }, client }) => {
    const [{ text }] = prompt;
    appendFileSync(join(folder, sessionId), `${text}\n`);
    log({ sessionId, text });
    const [, script] = [...readFileSync(join(folder, sessionId), "utf8").matchAll(/DO (\{.*\})/g)].at(-1);
    for (const move of JSON.parse(script)[kindOf(text)] ?? []) await make(move, client, sessionId);
    return {
      stopReason: flaw === "long-winded" ? "max_tokens" : "end_turn",
      usage: { inputTokens: 10, outputTokens: 2, totalTokens: 12 },
    };
  })
  .connect(ndJsonStream(Writable.toWeb(process.stdout), Readable.toWeb(process.stdin)));
