// Runs the built command as a user does: in a process of its own, in a folder of their own.
import { spawn } from "node:child_process";
import { mkdirSync, symlinkSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { fileURLToPath } from "node:url";
import { onTestFinished } from "vitest";
import { until } from "./engine.ts";
import { tempDir } from "./stores.ts";

export const ROOT = fileURLToPath(new URL("../..", import.meta.url));
export const MAIN = join(ROOT, "dist/cli/main.js");

export function writeFiles(dir, files) {
  for (const [name, content] of Object.entries<string | Uint8Array>(files)) {
    mkdirSync(dirname(join(dir, name)), { recursive: true });
    writeFileSync(join(dir, name), content);
  }
}

/** An ESM project that holds `files`, from which stepwell and all our dependencies can be imported. */
export function project(files = {}) {
  const outer = tempDir();
  const dir = join(outer, "project");
  symlinkSync(join(ROOT, "node_modules"), join(outer, "node_modules"));
  writeFiles(dir, { "package.json": '{ "type": "module" }', ...files });
  mkdirSync(join(dir, "node_modules"));
  symlinkSync(ROOT, join(dir, "node_modules/stepwell"));
  return dir;
}

/** A process group that is killed when the test ends. `stdout`, `stderr` and `output` (both) grow as it prints. */
export function startProcess(command, args, { cwd = tempDir(), env = {}, stdin = "" } = {}) {
  const inherited = Object.entries(process.env).filter(([name]) => !/^(STEPWELL_|FORCE_COLOR)/.test(name));
  const child = spawn(command, args, {
    cwd,
    env: { ...Object.fromEntries(inherited), ...env },
    detached: true,
  });
  const running = {
    child,
    stdout: "",
    stderr: "",
    output: "",
    /** `{ code, signal, stdout, stderr, output, json }`, where `json` is standard output, parsed. */
    ended: new Promise((resolve, reject) => {
      child.on("error", reject).on("close", (code, signal) => {
        const { stdout, stderr, output } = running;
        // On the prototype, where the diff of a failed assertion does not read it.
        const parsed = Object.defineProperty({}, "json", { get: () => JSON.parse(stdout) });
        resolve(Object.assign(Object.create(parsed), { code, signal, stdout, stderr, output }));
      });
    }),
    /** Resolves with the match, once the process has printed one. */
    printed: (pattern) =>
      until(() => running.output.match(pattern)).catch(() => {
        throw new Error(`Nothing matched ${pattern} in:\n${running.output}`);
      }),
    kill(signal = "SIGKILL") {
      child.kill(signal);
      return running.ended;
    },
  };
  for (const name of ["stdout", "stderr"]) {
    child[name].setEncoding("utf8").on("data", (text) => {
      running[name] += text;
      running.output += text;
    });
  }
  child.stdin.on("error", () => {}).end(stdin);
  let closed = false;
  child.on("close", () => {
    closed = true;
  });
  onTestFinished(async () => {
    if (!closed && child.pid) process.kill(-child.pid, "SIGKILL");
    await running.ended;
  });
  return running;
}

export function startCli(args, options = {}) {
  return startProcess(process.execPath, [MAIN, ...args], options);
}

/** Runs `stepwell ...args` to its end. Options: `cwd`, `env`, `stdin`. */
export function cli(args, options = {}) {
  return startCli(args, options).ended;
}
