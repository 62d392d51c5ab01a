// A module in a process of its own, whose exports can be called from here.
import { fork } from "node:child_process";
import { once } from "node:events";

const CALL_TIMEOUT_MS = 15 * 60_000;
const STOP_TIMEOUT_MS = 30_000;

/** `command` starts Node: its path and flags, after any program that wraps it. */
export function startProcess(moduleUrl, command) {
  const [execPath, ...execArgv] = command;
  const child = fork(new URL("process-main.js", import.meta.url), [String(moduleUrl)], {
    execPath,
    execArgv,
    env: { ...process.env, DO_NOT_TRACK: "1" },
    serialization: "advanced",
    stdio: ["ignore", 2, 2, "ipc"],
  });
  const exited = once(child, "exit");
  const replies = new Map();
  let lastCall = 0;
  child.on("message", (reply) => replies.get(reply.id)(reply));

  async function call(name, argument) {
    const id = ++lastCall;
    let timer;
    const reply = await new Promise((resolve, reject) => {
      replies.set(id, resolve);
      timer = setTimeout(
        reject,
        CALL_TIMEOUT_MS,
        new Error(`${name} gave no answer in ${CALL_TIMEOUT_MS} ms.`),
      );
      exited.then(
        ([code, signal]) => reject(new Error(`The process ended (${signal ?? code}) in ${name}.`)),
        reject,
      );
      child.send({ id, name, argument }, (error) => error && reject(error));
    }).finally(() => {
      clearTimeout(timer);
      replies.delete(id);
    });
    if ("error" in reply) throw reply.error;
    return reply.value;
  }

  async function kill() {
    child.kill("SIGKILL");
    await exited;
  }

  async function stop() {
    const timer = setTimeout(() => child.kill("SIGKILL"), STOP_TIMEOUT_MS);
    if (child.connected) child.disconnect();
    await exited.finally(() => clearTimeout(timer));
  }

  return { call, stop, kill };
}
