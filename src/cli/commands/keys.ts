import type { Command } from "commander";

const work = () => import("../server/keys.ts");

export default function (program: Command): void {
  const keys = program.command("keys").description("make, list and revoke API keys");
  keys
    .command("create")
    .description("make a key, and print it this once")
    .requiredOption(
      "--scope <scopes>",
      "read, execute, worker or admin; repeat it, or part several with commas",
      (text, earlier: string[] = []) => [...earlier, ...text.split(",").map((scope) => scope.trim())],
    )
    .option("--name <name>", "shown in lists and in the audit log")
    .action(async (options) => (await work()).create(options));
  keys
    .command("list", { isDefault: true })
    .description("list the keys of every project, or of --project")
    .action(async (options) => (await work()).list(options));
  keys
    .command("revoke")
    .description("have every server refuse a key")
    .argument("<id>", "the key's id, from the list")
    .action(async (id, options) => (await work()).revoke(id, options));
}
