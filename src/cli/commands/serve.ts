import type { Command } from "commander";
import { withHosting } from "../apps/options.ts";
import { numeric } from "../options.ts";

export default function (program: Command): void {
  withHosting(program.command("serve"))
    .description("run workflows, and serve the HTTP API")
    .argument("[paths...]", "files and folders that hold workflows")
    .option("--log-level <level>", "debug, info, error or silent", "info")
    .option("--worker-lease <duration>", "how long a worker may be silent (default: 15s)", numeric)
    .option("--keep-alive <duration>", "the pause between comments on a quiet stream (default: 10s)", numeric)
    .option("--max-streams <number>", "open streams and waits for each project (default: 10000)", numeric)
    .option("--retention <duration>", "delete runs this long after they end (default: never)", numeric)
    .option("--grace <duration>", "on SIGTERM, how long running steps get to finish", numeric, "10s")
    .action(async (paths, options) => (await import("../server/serve.ts")).serve(paths, options));
}
