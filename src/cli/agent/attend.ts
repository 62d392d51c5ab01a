// Makes the terminal of `stepwell run` the "caller" runtime, and the place where agents' questions are answered.
import { createInterface } from "node:readline";
import { deskOf, type Question } from "../../agents/desk.ts";
import { caller } from "../../agents/runtimes/caller.ts";
import type { Engine } from "../../create-engine.ts";
import { messageOf, quote } from "../../values/errors.ts";
import { suggest } from "../describe.ts";
import type { SharedOptions } from "../options.ts";
import { note } from "../output.ts";

/** Indented, so that no text of an agent's can pass for a line of ours. */
const block = (title: string, text: string) => note(`${title}\n${text.replace(/^(?=.)/gm, "  ")}`);

export function attendAgents(engine: Engine, options: SharedOptions): void {
  const desk = deskOf(engine.core);
  let lines: AsyncIterator<string> | undefined;
  /** A line that was awaited for a question which then closed goes to the next one. */
  let nextLine: Promise<IteratorResult<string>> | undefined;
  let asking = Promise.resolve();

  async function ask({ runId, project, agent, text, event, signal }: Question): Promise<void> {
    if (signal.aborted) return;
    const command = `${suggest(options, "runs", "send", runId, event)} --payload '"…"'`;
    block(`Agent ${quote(agent)} asks (type a reply, or send one with: ${command}):`, text);
    // An unfinished line also keeps the live list from drawing over what is typed.
    if (process.stdin.isTTY) process.stderr.write("> ");
    lines ??= createInterface({ input: process.stdin, terminal: false })[Symbol.asyncIterator]();
    nextLine ??= lines.next();
    const closed = new Promise<void>((resolve) => signal.addEventListener("abort", () => resolve()));
    const line = await Promise.race([nextLine, closed]);
    if (process.stdin.isTTY) process.stderr.write("\n");
    if (!line || line.done) return;
    nextLine = undefined;
    await engine.project(project, { via: "terminal" }).runs.signal(runId, { event, payload: line.value });
  }

  desk.caller = caller((key, text) => block(`A prompt for you, as agent ${quote(key)}:`, text));
  desk.onQuestion = (question) => {
    asking = asking.then(() => ask(question)).catch((error) => note(`error: ${messageOf(error)}`, "red"));
  };
}
