import type { Command } from "commander";
import { plainOrForApp, withWhere } from "../apps/options.ts";
import { numeric } from "../options.ts";

export default function (program: Command): void {
  withWhere(program.command("start"))
    .description("start a run for a server or app to work on, and print its id")
    .argument("<workflow>", "a name from `stepwell workflows`")
    .option("--input <json|@file>", "the run's input")
    .option("--key <key>", "an idempotency key: the same key gives the same run")
    .option("--timeout <duration>", "a deadline for the run, such as 10m", numeric)
    .option("--delay <duration>", "begin after this long", numeric)
    .option("--priority <number>", "from -100 to 100", numeric)
    .option("--subject <id>", "the person whose data the run holds")
    .option("--wait", "wait for the run to end, and print its output as JSON")
    .option("--fast", "for a preview's run: sleeps take 5s, and waits 60s")
    .action((name, options) =>
      plainOrForApp(
        options,
        async () => (await import("../server/workflows.ts")).start(name, options),
        (work) => work.start(name, options),
      ),
    );
}
