// `stepwell dev`. A save is loaded in a new process first, and takes over the port only if it loads.
// Runs and sessions are in the database, so they outlive every reload.
import { type ChildProcess, fork } from "node:child_process";
import { checkEmail } from "../../server/people/people.ts";
import { StepwellError } from "../../values/errors.ts";
import { appOptions, type HostingFlags } from "../apps/options.ts";
import { dbOf } from "../open.ts";
import type { SharedOptions } from "../options.ts";
import { note, print, printJson } from "../output.ts";
import { plural } from "../text.ts";
import type { Listening, Loading, Order, Serving } from "./messages.ts";
import { Watcher } from "./watch.ts";

/** After this, a process that has not stopped is taken to be stuck in the developer's code. */
const STOP_MS = 10_000;

interface DevOptions extends SharedOptions, HostingFlags, Pick<Serving, "port" | "host"> {
  as: string;
}

class Child {
  readonly process: ChildProcess;
  readonly exited: Promise<undefined>;

  constructor(paths: string[]) {
    // What the developer's code prints goes to standard error.
    this.process = fork(new URL("child.js", import.meta.url), paths, { stdio: ["ignore", 2, 2, "ipc"] });
    // An order to a process that has gone needs no answer.
    this.process.on("error", () => {});
    this.exited = new Promise((resolve) => this.process.on("exit", () => resolve(undefined)));
  }

  /** Nothing if it exits first. */
  answer<Answer>(): Promise<Answer | undefined> {
    return Promise.race([
      this.exited,
      new Promise<Answer>((resolve) => this.process.once("message", resolve)),
    ]);
  }

  order(order: Order): void {
    this.process.send(order);
  }

  async stop(): Promise<void> {
    this.order({ stop: true });
    const timer = setTimeout(() => this.process.kill("SIGKILL"), STOP_MS);
    await this.exited;
    clearTimeout(timer);
  }
}

class Supervisor {
  private readonly paths: string[];
  private readonly options: DevOptions;
  private readonly watcher: Watcher;
  private place: Serving;
  private serving?: Child;
  private loading?: Child;
  /** What the next turn is for. A crash has the dashboard served without the code, until the next save. */
  private wanted?: "load" | "recover" | "stop" = "load";
  private wake = () => {};

  constructor(paths: string[], options: DevOptions) {
    this.paths = paths;
    this.options = options;
    this.place = {
      db: dbOf(options),
      port: options.port,
      host: options.host,
      apps: appOptions(options),
      signIn: checkEmail(options.as),
    };
    this.watcher = new Watcher(paths, () => this.want("load"));
  }

  want(wanted: Supervisor["wanted"]): void {
    if (this.wanted === "stop" || (wanted === "recover" && this.wanted)) return;
    this.wanted = wanted;
    if (wanted !== "recover") this.loading?.process.kill("SIGKILL");
    this.wake();
  }

  async run(): Promise<void> {
    try {
      for (let wanted = this.wanted; wanted !== "stop"; wanted = this.wanted) {
        this.wanted = undefined;
        if (wanted === "load") await this.load(this.paths);
        else if (wanted) await this.recover();
        else await new Promise<void>((resolve) => Object.assign(this, { wake: resolve }));
      }
    } finally {
      this.watcher.close();
      await this.retire();
    }
  }

  private async recover(): Promise<void> {
    if (!this.serving)
      await this.load([], "The workflows' process exited. No run moves until the next save.");
  }

  private async retire(): Promise<void> {
    const { serving } = this;
    this.serving = undefined;
    await serving?.stop();
  }

  private async load(paths: string[], earlier?: string): Promise<void> {
    const child = new Child(paths);
    this.loading = child;
    const { files, problem = "The code ended its process while it was loading." } =
      (await child.answer<Loading>()) ?? {};
    this.loading = undefined;
    if (files && !child.process.killed) {
      this.watcher.include(files);
      return this.takeOver(child, earlier);
    }
    child.process.kill("SIGKILL");
    if (this.wanted === "load" || this.wanted === "stop") return;
    if (paths.length === 0) throw new StepwellError("load_failed", problem);
    if (!this.serving) return this.load([], problem);
    this.serving.order({ problem });
    note(`${problem}\nThe code from before this save is still served.`, "red");
  }

  private async takeOver(child: Child, problem: string | undefined): Promise<void> {
    await this.retire();
    this.serving = child;
    child.order({ serve: { ...this.place, problem } });
    const listening = await child.answer<Listening>();
    if (listening?.refusal) throw new StepwellError(listening.refusal.code, listening.refusal.message);
    if (!listening && problem) throw new StepwellError("listen_failed", "The server exited as it started.");
    void child.exited.then(() => {
      if (this.serving !== child) return;
      this.serving = undefined;
      this.want("recover");
    });
    if (!listening) return;
    const { url, link, workflows } = listening;
    this.place = { ...this.place, port: Number(new URL(url).port || 80), signIn: undefined };
    if (listening.problem) note(listening.problem, "red");
    const names = workflows.length > 0 ? `: ${workflows.join(", ")}` : ". `stepwell init` makes a starter.";
    if (!listening.problem)
      note(`${link ? "Loaded" : "Reloaded"} ${plural(workflows.length, "workflow")}${names}`);
    if (link && this.options.json) printJson({ url, link }, 0);
    else if (link) print(`Listening on ${url}\nSign in: ${link}`);
  }
}

export async function dev(paths: string[], options: DevOptions): Promise<void> {
  const supervisor = new Supervisor(paths.length > 0 ? paths : ["."], options);
  const stop = () => supervisor.want("stop");
  process.on("SIGINT", stop).on("SIGTERM", stop);
  await supervisor.run();
}
