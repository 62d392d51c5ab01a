import type { Command } from "commander";
import { numeric } from "../options.ts";

const work = () => import("../people/people.ts");

const ROLES = "viewer, approver, operator or admin";

const linking = (command: Command) =>
  command
    .argument("<email>", "the person's mail address")
    .option(
      "--server <address>",
      "what the link begins with (default: STEPWELL_PUBLIC_URL, then the last server's)",
    )
    .option("--expires <duration>", "how long the link is good for (default: 1d)", numeric);

export default function (program: Command): void {
  const people = program.command("people").description("say who may sign in to the dashboard, and as what");
  linking(people.command("add").description("add a person, and print a link that signs them in once"))
    .option("--role <role>", ROLES, "viewer")
    .action(async (email, options) => (await work()).add(email, options));
  linking(people.command("link").description("print a link that signs a person in once")).action(
    async (email, options) => (await work()).link(email, options),
  );
  people
    .command("list", { isDefault: true })
    .description("list the people of every project, or of --project")
    .action(async (options) => (await work()).list(options));
  people
    .command("role")
    .description("change a person's role")
    .argument("<email>", "the person's mail address")
    .argument("<role>", ROLES)
    .action(async (email, role, options) => (await work()).role(email, role, options));
  people
    .command("remove")
    .description("remove a person, and end their sessions and links")
    .argument("<email>", "the person's mail address")
    .action(async (email, options) => (await work()).remove(email, options));
}
