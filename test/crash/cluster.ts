import { spawn } from "node:child_process";
import { once } from "node:events";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { onTestFinished } from "vitest";
import { tempDir } from "../support/stores.ts";

export const MAIN = join(import.meta.dirname, "main.js");

/** Real processes on one database, and the effects that their steps have had. */
export function cluster(db) {
  const file = join(tempDir(), "effects");
  writeFileSync(file, "");
  return {
    effects: () =>
      readFileSync(file, "utf8")
        .split("\n")
        .slice(0, -1)
        .map((line) => JSON.parse(line)),

    /** Resolves once the process is working, or has died. */
    async boot({ main = MAIN, wrapper = [], ...options } = {}) {
      const [command, ...args] = [...wrapper, process.execPath, main, JSON.stringify({ db, ...options })];
      const child = spawn(command, args, {
        env: { ...process.env, EFFECTS: file },
        stdio: ["ignore", "inherit", "pipe", "ipc"],
      });
      const stderr = text(child.stderr);
      const exited = once(child, "exit").then(async ([code, signal]) => ({
        code,
        signal,
        stderr: await stderr,
      }));
      const kill = (signal = "SIGKILL") => {
        child.kill(signal);
        return exited;
      };
      onTestFinished(() => kill());
      const replies = [];
      child.on("message", ({ id, ...reply }) => replies[id]?.(reply));
      await Promise.race([once(child, "message"), exited]);

      async function call(method, ...args) {
        const reply = new Promise((resolve) =>
          child.send({ id: replies.push(resolve) - 1, method, args }, () => {}),
        );
        const { value, error } = await Promise.race([
          reply,
          exited.then((end) => ({ error: { code: "died", message: end.stderr } })),
        ]);
        if (error) throw Object.assign(new Error(error.message), error);
        return value;
      }
      const start = async (workflow, input = 0) => (await call("start", { workflow, input })).runId;
      return { pid: child.pid, call, start, kill, exited };
    },
  };
}
