import { spawnSync } from "node:child_process";
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { defineWorkflow } from "stepwell";
import { until } from "../support/engine.ts";
import { tempDir } from "../support/stores.ts";

export const COUNT = { type: "object", properties: { count: { type: "integer" } }, required: ["count"] };

export const workflowOf = (run) => defineWorkflow({ meta: { name: "agents" }, run });

/** A workflow that gives the outcomes of some turns, made one after another. */
export const turnsBy = (agentOptions, ...turns) =>
  workflowOf(async (wf) => {
    const agent = await wf.agents.open({ key: "a", runtime: "claude", ...agentOptions });
    const outcomes = [];
    for (const turn of turns) outcomes.push((await agent.run({ prompt: "Count.", ...turn })).outcome);
    return outcomes;
  });

export const doing = (moves) => `DO ${JSON.stringify(moves)}`;
export const submit = (result) => ["submit_result", { result }];

export function smallAgent(...args) {
  const folder = tempDir();
  const file = join(folder, "log");
  const entries = () =>
    existsSync(file)
      ? readFileSync(file, "utf8")
          .split("\n")
          .slice(0, -1)
          .map((line) => JSON.parse(line))
      : [];
  return {
    folder,
    launch: {
      command: process.execPath,
      args: [fileURLToPath(new URL("small-agent.js", import.meta.url)), folder, ...args],
    },
    logged: (field) => entries().filter((entry) => field in entry),
  };
}

const isAlive = (pid) =>
  /^[^Z]/.test(spawnSync("ps", ["-o", "stat=", "-p", String(pid)], { encoding: "utf8" }).stdout.trim());

export const untilDead = ({ pid, children }) => until(() => ![pid, ...children].some(isAlive));
