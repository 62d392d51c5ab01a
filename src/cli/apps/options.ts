// Options that other commands take for hosted apps. Nothing heavy is imported here.

import type { Command } from "commander";
import type { AppsOptions } from "../../server/apps/hosting.ts";
import { invalid } from "../../values/check.ts";
import { hasCode, quote, StepwellError } from "../../values/errors.ts";
import type { SharedOptions } from "../options.ts";
import { numeric } from "../options.ts";

export interface Where extends SharedOptions {
  app?: string;
  preview?: string;
}

export interface HostingFlags {
  appsUrl?: string;
  standIn?: string[];
  remoteDeploys?: boolean;
}

export function withWhere(command: Command): Command {
  return command
    .option("--app <name>", "a flow of this hosted app")
    .option("--preview <name>", "a flow of this preview of a hosted app");
}

export class NotForFlows extends StepwellError {}

/** Without --app, a name that the rest of the engine does not know is looked for among the apps. */
export async function plainOrForApp(
  { app, preview, fast, since }: Where & { fast?: boolean; since?: string },
  plain: () => Promise<void>,
  forApp: (work: typeof import("./runs.ts")) => Promise<void>,
): Promise<void> {
  if ((app ?? preview ?? fast ?? since) !== undefined) return forApp(await import("./runs.ts"));
  try {
    await plain();
  } catch (first) {
    if (!hasCode(first, "unknown_workflow") && !hasCode(first, "run_not_found")) throw first;
    await forApp(await import("./runs.ts")).catch((second) => {
      throw second instanceof NotForFlows || hasCode(second, first.code) ? first : second;
    });
  }
}

export function withHosting(command: Command): Command {
  return command
    .option("--apps-url <url>", "hosted apps are at its subdomains (default: http://localhost:PORT)")
    .option(
      "--stand-in <host=url>",
      "send apps' calls for a host to this address, with no key; repeat it for more",
      (text, earlier: string[] = []) => [...earlier, text],
    )
    .option("--remote-deploys", "let admins deploy apps over HTTP, and so run code on this machine")
    .option("--port <number>", "0 takes any free port (default: 7333)", numeric)
    .option("--host <address>", "0.0.0.0 lets other machines in (default: 127.0.0.1)");
}

export function appOptions({ appsUrl: url, standIn = [], remoteDeploys }: HostingFlags): AppsOptions {
  const pairs = standIn.map((text) => {
    const [, host, address] = /^([^=]+)=(.+)$/.exec(text) ?? [];
    if (host && address) return [host, address];
    throw invalid(`--stand-in is ${quote(text)}. Give one such as api.example.com=http://127.0.0.1:9000.`);
  });
  return { url, standIns: Object.fromEntries(pairs), remoteDeploys };
}
