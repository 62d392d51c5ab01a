import type { Command } from "commander";

const work = () => import("../apps/manage.ts");

export default function (program: Command): void {
  const connections = program
    .command("connections")
    .description("the keys of the APIs that hosted apps call");
  const sub = (name: string, description: string) =>
    connections
      .command(name, { isDefault: name === "list" })
      .description(description)
      .option("--app <name>", "needed when there are several");
  sub("list", "list the connections, and whether each has its key").action(async (options) =>
    (await work()).connections(options),
  );
  sub("set", "store a connection's key, read from standard input")
    .argument("<slug>")
    .option("--header <name>", "for the kind http_header: the header that carries it")
    .action(async (slug, options) => (await work()).setConnection(slug, options));
  sub("remove", "forget a connection's key")
    .argument("<slug>")
    .action(async (slug, options) => (await work()).removeConnection(slug, options));
}
