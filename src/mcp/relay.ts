// Offers a remote server's tools to a client that can only start a command.
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import type { Server } from "@modelcontextprotocol/sdk/server/index.js";
import { CallToolRequestSchema, ListToolsRequestSchema } from "@modelcontextprotocol/sdk/types.js";
import { checkAddress } from "../server/people/address.ts";
import { emptyServer, IMPLEMENTATION } from "./server.ts";

export async function relayTo(url: string, apiKey = ""): Promise<Server> {
  const client = new Client(IMPLEMENTATION);
  const requestInit = { headers: { authorization: `Bearer ${apiKey.trim()}` } };
  await client.connect(
    new StreamableHTTPClientTransport(new URL(`${checkAddress(url, "--url")}/mcp`), { requestInit }),
  );
  const server = emptyServer();
  server.setRequestHandler(ListToolsRequestSchema, ({ params }) => client.listTools(params));
  server.setRequestHandler(CallToolRequestSchema, ({ params }, { signal }) =>
    client.callTool(params, undefined, { signal }),
  );
  return server;
}
