// An agent's process, which cannot outlive this one.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { stat } from "node:fs/promises";
import { delimiter, resolve } from "node:path";
import type { Readable, Writable } from "node:stream";
import { fileURLToPath } from "node:url";
import { AgentFailure } from "../runtime.ts";
import type { Launch } from "./acp.ts";

/**
 * Leaves a guard in the agent's process group, then becomes the agent. The guard reads a pipe from this
 * process, which the system closes however we die. It then freezes the agent, so that children in groups of
 * their own can still be traced to it, and kills them and the group.
 */
const GUARDED = `
tree() { for child in $(pgrep -P "$1"); do tree "$child"; done; echo "$1"; }
( (trap '' HUP INT TERM; read -r _ <&3; kill -STOP $$; kill -KILL $(tree $$); kill -KILL 0) </dev/null >/dev/null 2>&1 & )
exec "$@" 3<&-`;

/** A list of what passes, since no list could name every variable that holds a key or a database's address. */
const INHERITED =
  /^(HOME|USER|LOGNAME|SHELL|TERM|LANG|LANGUAGE|LC_\w+|TZ|TMPDIR|XDG_\w+|(HTTPS?|ALL|NO)_PROXY|SSL_CERT_(FILE|DIR)|NODE_EXTRA_CA_CERTS|DO_NOT_TRACK)$/i;

/** What the shell exits with when it cannot find, or cannot run, the command. */
const NOT_RUNNABLE = [126, 127];
const STDERR_KEPT_LENGTH = 2000;

export interface AgentProcess {
  stdin: Writable;
  stdout: Readable;
  /** Resolves with why it is gone. */
  gone: Promise<Error>;
  kill(): void;
}

function environment({ inherits, env }: Launch): NodeJS.ProcessEnv {
  const passed = Object.entries(process.env).filter(([name]) => INHERITED.test(name) || inherits?.test(name));
  // Agents, and the `stepwell` command, may be installed beside this package.
  const bins = [resolve("node_modules/.bin"), fileURLToPath(new URL("../../../../.bin", import.meta.url))];
  return {
    ...Object.fromEntries(passed),
    PATH: [process.env.PATH, ...bins].filter(Boolean).join(delimiter),
    ...env,
  };
}

export async function startProcess(launch: Launch, cwd: string): Promise<AgentProcess> {
  const { command, args = [] } = launch;
  if (!(await stat(cwd).catch(() => undefined))?.isDirectory())
    throw new AgentFailure(`The agent's folder ${cwd} does not exist. Create it, or give another cwd.`);
  const child = spawn("/bin/sh", ["-c", GUARDED, "sh", command, ...args], {
    cwd,
    env: environment(launch),
    detached: true,
    stdio: ["pipe", "pipe", "pipe", "pipe"],
  });
  await once(child, "spawn");
  const kill = () => void child.stdio[3]?.destroy();
  let stderr = "";
  child.stderr.setEncoding("utf8").on("data", (text: string) => {
    stderr = (stderr + text).slice(-STDERR_KEPT_LENGTH);
  });
  child.stdin.on("error", () => {});
  const gone = once(child, "exit").then(([code, signal]) => {
    kill();
    if (NOT_RUNNABLE.includes(code))
      return new AgentFailure(`The agent ${command} cannot be run. ${launch.install}`);
    return new Error(`The agent ${command} ended with ${signal ?? `exit code ${code}`}. ${stderr}`.trim());
  });
  return { stdin: child.stdin, stdout: child.stdout, gone, kill };
}
