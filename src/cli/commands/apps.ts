import type { Command } from "commander";
import { withWhere } from "../apps/options.ts";

const work = () => import("../apps/manage.ts");

export default function (program: Command): void {
  const apps = program.command("apps").description("list and delete hosted apps");
  apps
    .command("list", { isDefault: true })
    .description("list the apps and their previews")
    .action(async (options) => (await work()).list(options));
  apps
    .command("delete")
    .description("delete an app, and cancel its runs")
    .argument("<app>")
    .option("--preview <name>", "only this preview, with its database")
    .action(async (app, options) => (await work()).remove(app, options));
  program
    .command("share")
    .description("say who may open a hosted app")
    .argument("[emails...]", "people to let in")
    .option("--app <name>", "needed when there are several")
    .option("--remove", "take these people off the list")
    .option("--visibility <who>", "private, org or public")
    .option("--owner <email>", "hand the app to this person, who is then told of its failures")
    .action(async (emails, options) => (await work()).share(emails, options));
  program
    .command("fetch")
    .description("ask for one of a hosted app's pages, as you")
    .argument("[path]", "with any query", "/")
    .option("--app <name>", "needed when there are several")
    .option("--preview <name>", "in place of the live app")
    .option("--method <method>", "default: GET, or POST with --data")
    .option("--header <line>", '"name: value"; repeat it for more', (line, earlier: string[] = []) => [
      ...earlier,
      line,
    ])
    .option("--data <text>", "the body: a form's fields, unless a header gives another content-type")
    .action(async (path, options) => (await import("../apps/fetch.ts")).fetchPage(path, options));
  withWhere(program.command("flows"))
    .description("list the flows of hosted apps")
    .action(async (options) => (await import("../apps/runs.ts")).flows(options));
}
