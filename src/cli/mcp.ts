// `stepwell mcp`: serves until its client closes standard input.
import type { Client } from "../client/connect.ts";
import type { Engine } from "../create-engine.ts";
import { withFolders } from "../mcp/folders.ts";
import { toolsAt } from "../mcp/relay.ts";
import { createMcpServer, type Tools, toolsOf } from "../mcp/server.ts";
import { LineTransport } from "../mcp/stdio.ts";
import { checkChoice, invalid } from "../values/check.ts";
import { readApp } from "./apps/files.ts";
import { asYou, localService } from "./apps/local.ts";
import { storeDrawings } from "./graphs.ts";
import { loadWorkflows } from "./load/load.ts";
import { withEither } from "./open.ts";
import type { SharedOptions } from "./options.ts";
import { reserveStdout, writeOut } from "./output.ts";

async function serve(tools: Tools, db?: string): Promise<void> {
  const over = new Promise((resolve) => {
    process.stdin.on("end", resolve);
    process.once("SIGINT", resolve).once("SIGTERM", resolve);
  });
  // What workflows print goes to standard error, so the protocol has the real stream to itself.
  await createMcpServer(withFolders(tools, (dir) => readApp(dir, db))).connect(
    new LineTransport(process.stdin, writeOut),
  );
  await over;
}

export async function mcp(paths: string[], options: SharedOptions & { scope?: string }): Promise<void> {
  const { url, apiKey = process.env.STEPWELL_API_KEY } = options;
  if (url !== undefined && (paths.length > 0 || options.scope !== undefined))
    throw invalid(
      "With --url, the server holds the workflows and the key has the scopes. Leave out paths and --scope.",
    );
  const scope = checkChoice(options.scope ?? "execute", "--scope", ["read", "execute", "admin"]);
  reserveStdout();
  const loaded = await loadWorkflows(paths);
  const remote = async (client: Client) => {
    // Says in our own words what is wrong with the address or the key.
    await client.workflows.list();
    await serve(await toolsAt(url as string, apiKey), options.db);
  };
  const local = (engine: Engine, project: string) => {
    void storeDrawings(engine, loaded);
    const caller = { project, scopes: [scope], who: { via: "mcp" } };
    return serve(
      toolsOf(localService(engine, { notices: {} }), caller, (operation) => asYou(caller, operation)),
      options.db,
    );
  };
  const opening =
    loaded.length > 0
      ? { create: true, workflows: loaded.map(({ workflow }) => workflow) }
      : { create: scope === "admin" };
  await withEither(options, remote, local, opening);
}
