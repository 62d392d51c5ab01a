// A scripted model on loopback, in the three wire formats that the agents speak.
import { once } from "node:events";
import { createServer } from "node:http";
import { json } from "node:stream/consumers";

const INPUT_TOKENS = 100;
const OUTPUT_TOKENS = 10;
let calls = 0;

const sse = (events) =>
  events
    .map((event) => `${event.type ? `event: ${event.type}\n` : ""}data: ${JSON.stringify(event)}\n\n`)
    .join("");

const ANTHROPIC = {
  history: (body) => body.messages,
  tools: (body) => body.tools ?? [],
  write({ text, tool, input }, { model }) {
    const usage = { input_tokens: INPUT_TOKENS, output_tokens: 0 };
    const block = tool
      ? { type: "tool_use", id: `toolu_${++calls}`, name: tool.name, input: {} }
      : { type: "text", text: "" };
    const delta = tool
      ? { type: "input_json_delta", partial_json: JSON.stringify(input) }
      : { type: "text_delta", text };
    return sse([
      {
        type: "message_start",
        message: { id: `msg_${++calls}`, type: "message", role: "assistant", model, content: [], usage },
      },
      { type: "content_block_start", index: 0, content_block: block },
      { type: "content_block_delta", index: 0, delta },
      { type: "content_block_stop", index: 0 },
      {
        type: "message_delta",
        delta: { stop_reason: tool ? "tool_use" : "end_turn" },
        usage: { output_tokens: OUTPUT_TOKENS },
      },
      { type: "message_stop" },
    ]);
  },
};

const OPENAI = {
  history: (body) => body.input,
  tools: (body) =>
    (body.tools ?? []).flatMap(
      (tool) => tool.tools?.map((inner) => ({ ...inner, namespace: tool.name })) ?? tool,
    ),
  write({ text, tool, input }) {
    const id = `item_${++calls}`;
    const item = tool
      ? {
          type: "function_call",
          id,
          call_id: id,
          name: tool.name,
          namespace: tool.namespace,
          arguments: JSON.stringify(input),
        }
      : { type: "message", id, role: "assistant", content: [{ type: "output_text", text }] };
    const usage = {
      input_tokens: INPUT_TOKENS,
      output_tokens: OUTPUT_TOKENS,
      total_tokens: INPUT_TOKENS + OUTPUT_TOKENS,
    };
    return sse([
      { type: "response.created", response: { id } },
      { type: "response.output_item.done", item },
      { type: "response.completed", response: { id, usage } },
    ]);
  },
};

const GOOGLE = {
  history: (body) => body.contents,
  tools: (body) => body.tools?.flatMap((tool) => tool.functionDeclarations ?? []) ?? [],
  write({ text, tool, input }) {
    const parts = [tool ? { functionCall: { name: tool.name, args: input } } : { text }];
    const usageMetadata = {
      promptTokenCount: INPUT_TOKENS,
      candidatesTokenCount: OUTPUT_TOKENS,
      totalTokenCount: INPUT_TOKENS + OUTPUT_TOKENS,
    };
    return sse([
      { candidates: [{ content: { role: "model", parts }, finishReason: "STOP" }], usageMetadata },
    ]);
  },
};

const ROUTES = [
  [/\/v1\/messages(\?|$)/, ANTHROPIC],
  [/\/v1\/responses$/, OPENAI],
  [/:streamGenerateContent/, GOOGLE],
];

/** `reply(history, tools)` gives `{ text }`, `{ tool, input }`, or nothing to hang. `history` is JSON text. */
export async function startModel(reply) {
  const server = createServer(async (request, response) => {
    const format = ROUTES.find(([path]) => path.test(request.url))?.[1];
    const body = format && (await json(request).catch(() => undefined));
    if (!body) return response.writeHead(404).end("{}");
    const tools = format.tools(body);
    // Without the answer tool, it is one of the agent's own errands, such as a title for the session.
    const isTurn = tools.some(({ name }) => name?.endsWith("submit_result"));
    const move = isTurn ? reply(JSON.stringify(format.history(body)), tools) : { text: "A title" };
    if (move) response.writeHead(200, { "content-type": "text/event-stream" }).end(format.write(move, body));
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  return {
    url: `http://127.0.0.1:${server.address().port}`,
    close: () => server.close().closeAllConnections(),
  };
}
