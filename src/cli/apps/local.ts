// How a command that holds the database itself works on apps.
import { appsFolder, Folder, isOnServer } from "../../apps/folder.ts";
import type { Engine } from "../../create-engine.ts";
import { hostings } from "../../server/apps/hosting.ts";
import type { Caller } from "../../server/caller.ts";
import { Service, type ServiceOptions } from "../../server/service.ts";

/** These say who owns a new app, who started a run, who answers a preview's, and who asks for a page. */
const BY_NAME = ["deploy_app", "start_flow", "send_flow_event", "fetch_app", "fetch_preview"];

/** Names the person at the terminal. They have no browser session, so they still cannot answer a live run. */
export async function asYou(caller: Caller, operation: string): Promise<Caller> {
  if (!BY_NAME.includes(operation)) return caller;
  const { addressAtTerminal } = await import("../people/terminal.ts");
  // A container's user may have no name at all.
  const email = await addressAtTerminal().catch((error) =>
    process.env.STEPWELL_PERSON ? Promise.reject(error) : null,
  );
  return { ...caller, who: { ...caller.who, email } };
}

export function localService(engine: Engine, options: ServiceOptions = {}): Service {
  const service = new Service(engine, options);
  const { store } = engine.core;
  // Whoever reaches Postgres may be on a laptop, which must not become an app's node.
  hostings.set(service, {
    folder: new Folder(appsFolder(store)),
    mayPin: !isOnServer(store),
    mayDeploy: true,
  });
  return service;
}
