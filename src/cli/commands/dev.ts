import type { Command } from "commander";
import { withHosting } from "../apps/options.ts";
import { numeric } from "../options.ts";

export default function (program: Command): void {
  withHosting(program.command("dev"))
    .description("serve the workflows in a folder with the dashboard, and reload them on save")
    .argument("[paths...]", "files and folders that hold workflows (default: this folder)")
    .option("--port <number>", "0 takes any free port (default: 7333)", numeric)
    .option("--host <address>", "0.0.0.0 lets other machines in (default: 127.0.0.1)")
    .option("--as <email>", "whom the link signs in", "developer@localhost")
    .action(async (paths, options) => (await import("../dev/dev.ts")).dev(paths, options));
}
