// Any agent that speaks the Agent Client Protocol on its standard input and output.
import { basename } from "node:path";
import { checkKeys, invalid } from "../../values/check.ts";
import { quote } from "../../values/errors.ts";
import type { AgentRuntime } from "../runtime.ts";
import type { Allow } from "../types.ts";

export interface AcpOptions {
  command: string;
  args?: readonly string[];
  /** It inherits only such basics as `PATH` and `HOME`, so give it its keys here. */
  env?: Record<string, string | undefined>;
  /** It may go on working after it stops talking. */
  lingers?: boolean;
}

export interface Launch extends AcpOptions {
  /** The further variables that it inherits. */
  inherits?: RegExp;
  /** The session mode in which it asks before it changes anything. */
  mode?: string;
  /** Sent as `_meta` when a session opens. */
  meta?: Record<string, unknown>;
  /** The running cost that it reports starts from nothing in each process. */
  costRestarts?: boolean;
  /** It gives a shell command, whole, as the title of its call and nowhere else. */
  commandInTitle?: boolean;
  /** It reads its tools in the background, and would answer an early prompt without them. */
  slowToList?: boolean;
  install: string;
  login: string;
}

export function acpRuntime(
  name: string,
  launchOf: (allow: Allow) => Launch,
  lingers?: boolean,
): AgentRuntime {
  return {
    name,
    lingers,
    open: async (setup) => (await import("./acp-session.ts")).openSession(name, launchOf(setup.allow), setup),
  };
}

export function acp(options: AcpOptions): AgentRuntime {
  checkKeys(options, "The options of acp", ["command", "args", "env", "lingers"]);
  const { command, args = [], env = {} } = options;
  if (typeof command !== "string" || !command)
    throw invalid(`command of acp is ${quote(command)}. Give the name or path of a program.`);
  if (!Array.isArray(args) || args.some((arg) => typeof arg !== "string"))
    throw invalid(`args of acp is ${quote(args)}. Give a list of strings.`);
  checkKeys(env, "env of acp", Object.keys(Object(env)));
  const launch = {
    ...options,
    install: "Install it, or give its full path.",
    login: "Log in with the agent's own command, or give it its key with acp({ env }).",
  };
  return acpRuntime(basename(command), () => launch, options.lingers);
}
