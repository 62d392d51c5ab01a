#!/usr/bin/env node
// The `stepwell` command. Each file in commands/ adds its own commands, and imports what they need only when one runs.
import { readdirSync } from "node:fs";
import { createRequire } from "node:module";
import { Command } from "commander";
import { addSharedOptions } from "./options.ts";
import { printable } from "./text.ts";

const { version, description } = createRequire(import.meta.url)("../../package.json");

const program = new Command("stepwell")
  .description(description)
  .version(version)
  .enablePositionalOptions()
  // A mistake on the line is a refusal. Its code is written out so that help loads nothing more.
  .exitOverride(({ exitCode }) => process.exit(exitCode === 0 ? 0 : 2))
  .configureHelp({ sortSubcommands: true })
  .configureOutput({ outputError: (message, write) => write(printable(message)) });

const folder = new URL("commands/", import.meta.url);
const files = readdirSync(folder).filter((name) => name.endsWith(".js"));
for (const { default: add } of await Promise.all(files.map((name) => import(`${folder}${name}`))))
  add(program);
addSharedOptions(program);

// A command is over when its action is, whatever the user's code has left open.
program.parseAsync().then(
  async () => (await import("./exit.ts")).exit(),
  async (error) => (await import("./exit.ts")).fail(error),
);
