import { type Command, Option } from "commander";
import { withWhere } from "../apps/options.ts";

export default function (program: Command): void {
  withWhere(program.command("diagram"))
    .description(
      "draw the workflows in a file without running it, or a flow from the steps that its runs took",
    )
    .argument("[file]", "source code, a bundle, a JSON or YAML definition, or a deployed app's folder")
    .addOption(
      new Option("--format <format>", "what to print")
        .choices(["text", "json", "mermaid", "svg"])
        .default("text"),
    )
    .option("--workflow <name>", "only this workflow or flow; with no file, as the database knows it")
    .action(async (file, options) => (await import("../diagram.ts")).draw(file, options));
}
