// A remote server's tools, for a client that can only start a command.
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import type { CallToolResult } from "@modelcontextprotocol/sdk/types.js";
import { checkAddress } from "../server/people/address.ts";
import { IMPLEMENTATION, type Tools } from "./server.ts";

/** The longest that a timer takes. The SDK would give up after a minute, and it is for the client to say when. */
const NO_TIMEOUT_MS = 2 ** 31 - 1;

export async function toolsAt(url: string, apiKey = ""): Promise<Tools> {
  const client = new Client(IMPLEMENTATION);
  const requestInit = { headers: { authorization: `Bearer ${apiKey.trim()}` } };
  await client.connect(
    new StreamableHTTPClientTransport(new URL(`${checkAddress(url, "--url")}/mcp`), { requestInit }),
  );
  return {
    list: async () => (await client.listTools()).tools,
    call: (params, signal) =>
      client.callTool(params, undefined, { signal, timeout: NO_TIMEOUT_MS }) as Promise<CallToolResult>,
  };
}
