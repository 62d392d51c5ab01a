import { type Command, Option } from "commander";

export default function (program: Command): void {
  program
    .command("diagram")
    .description("draw the workflows in a file, without running it")
    .argument("<file>", "source code, a bundle, or a JSON or YAML definition")
    .addOption(
      new Option("--format <format>", "what to print")
        .choices(["text", "json", "mermaid", "svg"])
        .default("text"),
    )
    .option("--workflow <name>", "only this workflow, when the file has several")
    .action(async (file, options) => (await import("../diagram.ts")).draw(file, options));
}
