import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import { onTestFinished } from "vitest";
import { MAIN } from "../support/cli.ts";

async function connect(transport) {
  const client = new Client({ name: "test", version: "1" });
  const errors = [];
  client.onerror = (error) => errors.push(error);
  await client.connect(transport);
  onTestFinished(() => client.close());
  const result = (name, args = {}) => client.callTool({ name, arguments: args });
  const text = async (name, args = {}) => (await result(name, args)).content[0].text;
  const tools = async () => (await client.listTools()).tools.map(({ name }) => name);
  return {
    client,
    result,
    text,
    tools,
    errors,
    call: async (name, args = {}) => JSON.parse(await text(name, args)),
  };
}

export const overHttp = (url, headers) =>
  connect(new StreamableHTTPClientTransport(new URL("/mcp", url), { requestInit: { headers } }));
export const bearer = ({ apiKey }) => ({ authorization: `Bearer ${apiKey}` });
export const overStdio = (args, cwd = undefined, env = undefined) =>
  connect(
    new StdioClientTransport({
      command: process.execPath,
      args: [MAIN, "mcp", ...args],
      cwd,
      env,
      stderr: "ignore",
    }),
  );
