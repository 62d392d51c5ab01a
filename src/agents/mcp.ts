// The agent's tools over MCP. It is stateless, so an agent that is resumed on a new port has nothing to restore.
// biome-ignore lint/style/noRestrictedImports: it is the SDK's server, not ours
import { Server } from "@modelcontextprotocol/sdk/server/index.js";
// biome-ignore lint/style/noRestrictedImports: it is the SDK's server, not ours
import { WebStandardStreamableHTTPServerTransport } from "@modelcontextprotocol/sdk/server/webStandardStreamableHttp.js";
import { CallToolRequestSchema, ListToolsRequestSchema } from "@modelcontextprotocol/sdk/types.js";
import type { Receipt } from "./runtime.ts";
import { SERVER_NAME, TOOLS } from "./tools.ts";

const tools = TOOLS.map(({ name, description, inputSchema }) => ({
  ...{ name, description, inputSchema },
  // Claude otherwise hides them behind a search.
  _meta: { "anthropic/alwaysLoad": true },
}));

export async function serveMcp(
  request: Request,
  call: (name: string, input: unknown) => Promise<Receipt>,
  listed?: () => void,
): Promise<Response> {
  const server = new Server({ name: SERVER_NAME, version: "1" }, { capabilities: { tools: {} } });
  server.setRequestHandler(ListToolsRequestSchema, () => {
    listed?.();
    return { tools };
  });
  server.setRequestHandler(CallToolRequestSchema, async ({ params }) => {
    const { accepted, message } = await call(params.name, params.arguments);
    return { isError: !accepted, content: [{ type: "text", text: message }] };
  });
  const transport = new WebStandardStreamableHTTPServerTransport({ enableJsonResponse: true });
  await server.connect(transport);
  return transport.handleRequest(request).finally(() => server.close());
}
