// Puts scripted agents in the place of every runtime of a test's engine.
import { deskOf } from "../agents/desk.ts";
// Loaded now, since virtual time does not wait for an import.
import "../agents/supervisor.ts";
import { AttemptContext } from "../code/step-context.ts";
import type { Core } from "../engine/core.ts";
import { checkKeys } from "../values/check.ts";
import { castOf, type ScriptedTurn, type Scripts } from "./agents.ts";
import type { Pacer } from "./pacer.ts";
import type { Stage } from "./stage.ts";

/** Gives `turnsOf`. */
export function stageAgents(
  core: Core,
  { bodies }: Stage,
  pacer: Pacer,
  scripts: Scripts,
  onMistake: (error: unknown) => void,
): (key: string) => ScriptedTurn[] {
  checkKeys(scripts, "agents", Object.keys(Object(scripts)));
  const prompts: ScriptedTurn[] = [];
  const desk = deskOf(core);
  desk.onRealWork = (work) => {
    const done = () => pacer.acting--;
    pacer.acting++;
    work.then(done, done);
  };
  desk.standIn = castOf(scripts, {
    onMistake,
    onPrompt: (seen) => prompts.push(seen),
    onBusy({ context }, busy) {
      const attempt = AttemptContext.attemptOf(context);
      if (busy) bodies.add(attempt);
      else bodies.delete(attempt);
    },
  });
  return (key) => prompts.filter((seen) => seen.key === key);
}
