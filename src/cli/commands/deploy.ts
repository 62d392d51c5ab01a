import type { Command } from "commander";
import { numeric } from "../options.ts";

const work = () => import("../apps/manage.ts");

const DIR = "the folder that holds wirl.json";

export default function (program: Command): void {
  program
    .command("deploy")
    .description("make a folder the live version of a hosted app")
    .argument("[dir]", DIR, ".")
    .action(async (dir, options) => (await work()).deploy(dir, options));
  program
    .command("preview")
    .description("try a folder at an address of its own, with its own database and runs")
    .argument("[dir]", DIR, ".")
    .option("--name <name>", "the preview's name", "preview")
    .option("--expires <duration>", "how long it lasts (default: 7d)", numeric)
    .action(async (dir, options) => (await work()).deploy(dir, options));
  program
    .command("rollback")
    .description("make an earlier version of a hosted app the live one")
    .argument("<app>")
    .option("--to <version>", "default: the one before", numeric)
    .action(async (app, options) => (await work()).rollback(app, options));
}
