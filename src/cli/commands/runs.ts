import type { Command } from "commander";
import { plainOrForApp, withWhere } from "../apps/options.ts";
import { numeric } from "../options.ts";

const reading = () => import("../runs/read.ts");
const control = () => import("../runs/control.ts");

const RUN = "a run's id or idempotency key";

function filtered(command: Command): Command {
  return command
    .option("--status <status>", "running, succeeded, failed, timed_out, stopped or cancelled")
    .option("--phase <phase>", "queued, working, sleeping, waiting, paused or blocked");
}

/** Takes one run, or every run that a filter matches. */
function inBulk(command: Command): Command {
  command
    .argument("[run]", `${RUN}; or leave it out and give a filter`)
    .option("--workflow <name>", "every run of this workflow");
  return filtered(command);
}

function rewinding(command: Command): Command {
  return command
    .option("--from <step>", "do this step and those after it again (default: where the run went wrong)")
    .option("--timeout <duration>", "a fresh deadline (default: none)", numeric);
}

export default function (program: Command): void {
  const runs = filtered(withWhere(program.command("runs")))
    .description("list runs, latest first; or look at and steer one")
    .argument("[workflow]", "only this workflow's runs")
    .option("--limit <count>", "runs on a page (default: 50)", numeric)
    .option("--cursor <cursor>", "the page after an earlier one")
    .action((workflow, options) =>
      plainOrForApp(
        options,
        async () => (await reading()).list(workflow, options),
        (work) => work.list(workflow, options),
      ),
    );
  const onRun = (name: string, description: string) =>
    runs.command(name).description(description).argument("<run>", RUN);

  withWhere(onRun("show", "a run with its attempts, timers and waits")).action((id, options) =>
    plainOrForApp(
      options,
      async () => (await reading()).show(id, options),
      (work) => work.show(id, options),
    ),
  );
  onRun("watch", "follow a run until it ends").action(async (id, options) =>
    (await reading()).watch(id, options),
  );
  onRun("why", "why a run is not moving, and what would move it").action(async (id, options) =>
    (await reading()).why(id, options),
  );
  onRun("pause", "start no more steps until the run is resumed").action(async (id, options) =>
    (await control()).hold("pause", id, options),
  );
  onRun("resume", "let a paused or blocked run go on").action(async (id, options) =>
    (await control()).hold("resume", id, options),
  );
  rewinding(onRun("fork", "start a new run that keeps this one's earlier results"))
    .option("--version <version>", "run the fork on another version of the workflow", numeric)
    .action(async (id, options) => (await control()).fork(id, options));
  rewinding(
    inBulk(
      withWhere(runs.command("retry")).description("take up runs that have ended, keeping earlier results"),
    ),
  ).action((id, options) =>
    plainOrForApp(
      options,
      async () => (await control()).retry(id, options),
      (work) => work.retry(id, options),
    ),
  );
  inBulk(withWhere(runs.command("cancel")).description("cancel runs and their children"))
    .option("--reason <text>", "recorded as the run's error")
    .option("--rollback", "run the steps' rollback handlers first")
    .action((id, options) =>
      plainOrForApp(
        options,
        async () => (await control()).cancel(id, options),
        (work) => work.cancel(id, options),
      ),
    );
  withWhere(runs.command("send"))
    .description("send an event to a run, or publish one by key")
    .usage("<run> <event> [options]\n       stepwell runs send --event-key <key> <event> [options]")
    .argument("<words...>")
    .option("--event-key <key>", "publish to whichever run waits with this key")
    .option("--payload <json|@file>", "the event's payload")
    .option("--event-id <id>", "a repeat of this id is dropped as a duplicate")
    .action((words, options) =>
      plainOrForApp(
        options,
        async () => (await control()).send(words, options),
        (work) => work.send(words, options),
      ),
    );

  withWhere(program.command("logs"))
    .description("print what a run has logged")
    .requiredOption("--run <run>", RUN)
    .option("--since <duration>", "for a hosted app's flow: how far back (default: 1h)")
    .option("-f, --follow", "go on until the run ends")
    .action((options) =>
      plainOrForApp(
        options,
        async () => (await reading()).logs(options),
        (work) => work.logs(options),
      ),
    );
}
