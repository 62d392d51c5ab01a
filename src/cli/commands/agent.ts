import type { Command } from "commander";

const load = () => import("../agent/send.ts");

export default function (program: Command): void {
  const agent = program.command("agent").description("answer a turn of a workflow, as its agent");
  const call = (name: string, description: string) =>
    agent.command(name).description(description).argument("<token>", "from the turn's prompt");
  call("result", "send the turn's result")
    .argument("[json]", "JSON, or @ and the path of a JSON file (default: standard input)")
    .action(async (token, json, options) => (await load()).sendResult(token, json, options));
  call("waiting", "hold off the next nudge")
    .requiredOption("--reason <text>", "why you need more time")
    .option("--timeout <duration>", "for how long (default: 2m, at least 30s)")
    .action(async (token, { reason, timeout, ...options }) =>
      (await load()).send(token, "waiting", { reason, timeout }, options),
    );
  call("ask", "put a question to a person, whose reply comes as your next prompt")
    .argument("<question>")
    .action(async (token, question, options) =>
      (await load()).send(token, "ask_person", { question }, options),
    );
}
