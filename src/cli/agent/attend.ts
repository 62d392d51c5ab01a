// Makes the terminal of `stepwell run` the "caller" runtime, and the place where agents' questions are answered.
import { deskOf, type Question } from "../../agents/desk.ts";
import { caller } from "../../agents/runtimes/caller.ts";
import type { Engine } from "../../create-engine.ts";
import { quote } from "../../values/errors.ts";
import { suggest } from "../describe.ts";
import type { SharedOptions } from "../options.ts";
import { block, inTurn, readLine } from "../prompt.ts";

export function attendAgents(engine: Engine, options: SharedOptions): void {
  const desk = deskOf(engine.core);

  async function ask({ runId, project, agent, text, event, signal }: Question): Promise<void> {
    if (signal.aborted) return;
    const command = `${suggest(options, "runs", "send", runId, event)} --payload '"…"'`;
    block(`Agent ${quote(agent)} asks (type a reply, or send one with: ${command}):`, text);
    const reply = await readLine("> ", signal);
    if (reply === undefined) return;
    await engine.project(project, { via: "terminal" }).runs.signal(runId, { event, payload: reply });
  }

  desk.caller = caller((key, text) => block(`A prompt for you, as agent ${quote(key)}:`, text));
  desk.onQuestion = (question) => inTurn(() => ask(question));
}
