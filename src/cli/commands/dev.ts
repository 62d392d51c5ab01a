import type { Command } from "commander";
import { withHosting } from "../apps/options.ts";

export default function (program: Command): void {
  withHosting(program.command("dev"))
    .description("serve the workflows in a folder with the dashboard, and reload them on save")
    .argument("[paths...]", "files and folders that hold workflows (default: this folder)")
    .option("--as <email>", "whom the link signs in", "developer@localhost")
    .action(async (paths, options) => (await import("../dev/dev.ts")).dev(paths, options));
}
