// `stepwell mcp`: serves until its client closes standard input.
import { Writable } from "node:stream";
import type { Server } from "@modelcontextprotocol/sdk/server/index.js";
import { StdioServerTransport } from "@modelcontextprotocol/sdk/server/stdio.js";
import type { Client } from "../client/connect.ts";
import type { Engine } from "../create-engine.ts";
import { relayTo } from "../mcp/relay.ts";
import { createMcpServer } from "../mcp/server.ts";
import { Service } from "../server/service.ts";
import { checkChoice, invalid } from "../values/check.ts";
import { storeDrawings } from "./graphs.ts";
import { loadWorkflows } from "./load/load.ts";
import { withEither } from "./open.ts";
import type { SharedOptions } from "./options.ts";
import { reserveStdout, writeOut } from "./output.ts";

async function serve(server: Server): Promise<void> {
  const over = new Promise((resolve) => {
    process.stdin.on("end", resolve);
    process.once("SIGINT", resolve).once("SIGTERM", resolve);
  });
  // What workflows print goes to standard error, so the protocol has the real stream to itself.
  const out = new Writable({ write: (chunk, _, done) => void writeOut(chunk, done) });
  await server.connect(new StdioServerTransport(process.stdin, out));
  await over;
}

export async function mcp(paths: string[], options: SharedOptions & { scope?: string }): Promise<void> {
  const { url, apiKey = process.env.STEPWELL_API_KEY } = options;
  if (url !== undefined && (paths.length > 0 || options.scope !== undefined))
    throw invalid(
      "With --url, the server holds the workflows and the key has the scopes. Leave out paths and --scope.",
    );
  const scope = checkChoice(options.scope ?? "execute", "--scope", ["read", "execute"]);
  reserveStdout();
  const loaded = await loadWorkflows(paths);
  const remote = async (client: Client) => {
    // Says in our own words what is wrong with the address or the key.
    await client.workflows.list();
    await serve(await relayTo(url as string, apiKey));
  };
  const local = (engine: Engine, project: string) => {
    void storeDrawings(engine, loaded);
    const service = new Service(engine, { notices: {} });
    return serve(createMcpServer(service, { project, scopes: [scope], who: { via: "mcp" } }));
  };
  const opening =
    loaded.length > 0 ? { create: true, workflows: loaded.map(({ workflow }) => workflow) } : {};
  await withEither(options, remote, local, opening);
}
