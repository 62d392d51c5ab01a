// One node's access to JSON workflows. What checks and runs them is loaded at first use.
import type { Startable } from "../engine/catalog.ts";
import type { Core } from "../engine/core.ts";
import { liveNodes } from "../engine/membership.ts";
import type { Execution, Host, Program } from "../engine/workflow.ts";
import type { JournalEvent, Terms } from "../kernel/events.ts";
import type { RunState } from "../kernel/state.ts";
import { checkInteger, checkKeys, checkName, invalid } from "../values/check.ts";
import { encode } from "../values/codec.ts";
import { DEFAULT_PROJECT } from "../values/defaults.ts";
import { quote, StepwellError } from "../values/errors.ts";
import { toJson } from "../values/json.ts";
import { MAX_PAGE_SIZE } from "../values/limits.ts";
import { enforce } from "../values/schema.ts";
import type { DefinitionFile } from "./definition-file.ts";
import type { Plan } from "./plan.ts";
import type { Definitions, DefinitionVersion } from "./types.ts";
import { type Head, readHead, readHeads, readVersion, writeVersion } from "./versions.ts";

/** No code workflow's program can have this name, since theirs end in `@version`. */
export const DEFINITIONS_PROGRAM = "definitions";
const MAX_PLANS = 500;

let loaded: typeof import("./driver.ts") | undefined;

async function loadDriver() {
  loaded ??= await import("./driver.ts");
  return loaded;
}

const planKey = (project: string, id: string, version: number) => `${project}\n${id}\n${version}`;

const shown = <T extends Head>(head: T) => ({ ...head, createdAt: new Date(head.createdAt) });

function notFound(id: string, version: number | undefined): StepwellError {
  return new StepwellError(
    "definition_not_found",
    `There is no definition ${quote(id)}${version === undefined ? "" : ` with version ${version}`}. Check the id and the project, or store it first.`,
  );
}

export class Library implements Program {
  private readonly core: Core;
  private readonly plans = new Map<string, Plan>();
  private readonly finding = new Map<string, Promise<Startable | undefined>>();
  /** By id, the version that this node's file holds, and the highest there was when it was loaded. */
  private readonly files = new Map<string, { version: number; highest: number | undefined }>();

  constructor(core: Core) {
    this.core = core;
    core.catalog.programs.set(DEFINITIONS_PROGRAM, this);
    core.catalog.sources.push((project, id, version) => this.lookUp(project, id, version));
  }

  api(project: string): Definitions {
    const { core } = this;
    return {
      put: (definition) => this.put(project, definition),
      async get(id, options = {}) {
        core.checkOpen();
        checkName(id, "The definition's id");
        checkKeys(options, "The options", ["version"]);
        if (options.version !== undefined)
          checkInteger(options.version, "version", 1, Number.MAX_SAFE_INTEGER);
        const version = options.version ?? (await readHead(core, project, id))?.version;
        const stored = version && (await readVersion(core, project, id, version));
        if (!stored) throw notFound(id, options.version);
        return shown(stored);
      },
      async list(options = {}) {
        core.checkOpen();
        checkKeys(options, "The list's options", ["cursor", "limit"]);
        const limit = checkInteger(options.limit ?? 50, "limit", 1, MAX_PAGE_SIZE);
        const after = options.cursor ? checkName(options.cursor, "cursor") : undefined;
        const heads = await readHeads(core, project, after, limit + 1);
        const definitions = heads.slice(0, limit).map(shown);
        return { definitions, cursor: (heads.length > limit && definitions.at(-1)?.id) || null };
      },
    };
  }

  /** A file that went back to an older body is what this node starts, until a newer version is stored. */
  async putFiles(files: DefinitionFile[]): Promise<void> {
    const names = files.map(({ name }) => name);
    const twice = names.find((name, index) => names.indexOf(name) !== index);
    if (twice) throw invalid(`Two definitions have the id ${quote(twice)}. Rename one of the files.`);
    for (const file of files) {
      const { id, version } = await this.put(DEFAULT_PROJECT, { id: file.name, body: file.body });
      this.files.set(id, { version, highest: (await readHead(this.core, DEFAULT_PROJECT, id))?.version });
      file.stored = await this.startable(DEFAULT_PROJECT, id, version);
    }
  }

  open(host: Host): Execution | Promise<Execution> {
    const { project, workflow, version } = host.state.start;
    const known = this.plans.get(planKey(project, workflow, version));
    if (known && loaded) return new loaded.DefinitionExecution(host, known);
    return Promise.all([loadDriver(), this.planOf(host.state)]).then(
      ([{ DefinitionExecution }, plan]) => new DefinitionExecution(host, plan),
    );
  }

  async rewind(state: RunState, history: JournalEvent[], from: string | undefined) {
    return (await loadDriver()).rewind(await this.planOf(state), state, history, from);
  }

  private async put(project: string, definition: { id: string; body: unknown }): Promise<DefinitionVersion> {
    const { core } = this;
    core.checkOpen();
    checkKeys(definition, "The definition", ["id", "body"]);
    const id = checkName(definition.id, "The definition's id");
    const { body, text, plan } = await (await loadDriver()).check(definition.body);
    const running = [...(await liveNodes(core)).values()].flatMap(({ programs }) => programs);
    if (core.catalog.held(id) || running.some((program) => /^(.*)@\d+$/.exec(program)?.[1] === id)) {
      throw new StepwellError(
        "name_in_use",
        `A running node has a workflow written in code that is named ${quote(id)}. Give the definition another id.`,
      );
    }
    const write = () =>
      writeVersion(core, project, { id, description: plan.description ?? null, body }, text);
    return { id, version: await core.queues.run(`definition ${project}\n${id}`, write) };
  }

  private async plan(project: string, id: string, version: number): Promise<Plan | undefined> {
    const key = planKey(project, id, version);
    if (this.plans.has(key)) return this.plans.get(key);
    const stored = await readVersion(this.core, project, id, version);
    if (!stored) return undefined;
    const { compile } = await loadDriver();
    const plan = this.plans.get(key) ?? compile(stored.body);
    if (this.plans.size >= MAX_PLANS) this.plans.clear();
    this.plans.set(key, plan);
    return plan;
  }

  private async planOf({ start }: RunState): Promise<Plan> {
    const plan = await this.plan(start.project, start.workflow, start.version);
    if (!plan) throw notFound(start.workflow, start.version);
    return plan;
  }

  /** Starts that come together share one lookup, which is made after the last of them has come. */
  private lookUp(project: string, id: string, version?: number): Promise<Startable | undefined> {
    const key = planKey(project, id, version ?? 0);
    let finding = this.finding.get(key);
    if (!finding) {
      finding = new Promise((resolve) => process.nextTick(resolve)).then(() => {
        this.finding.delete(key);
        return this.startable(project, id, version);
      });
      this.finding.set(key, finding);
    }
    return finding;
  }

  private async latest(project: string, id: string): Promise<number | undefined> {
    const highest = (await readHead(this.core, project, id))?.version;
    const file = project === DEFAULT_PROJECT ? this.files.get(id) : undefined;
    return file && file.highest === highest ? file.version : highest;
  }

  private async startable(project: string, name: string, wanted?: number): Promise<Startable | undefined> {
    const version = wanted ?? (await this.latest(project, name));
    const plan = version && (await this.plan(project, name, version));
    if (!version || !plan) return undefined;
    const terms = async (given: unknown): Promise<Terms> => {
      const what = `The input of ${name}`;
      const input = encode(given, what);
      if (plan.validator) enforce(await plan.validator(), toJson(given), what);
      return { input, ...plan.limits, pins: await this.pins(project, plan) };
    };
    return { name, version, program: DEFINITIONS_PROGRAM, cursor: true, terms };
  }

  /** The present version of every workflow that a run of `root` can reach. */
  private async pins(project: string, root: Plan): Promise<Terms["pins"]> {
    if (root.calls.length === 0) return undefined;
    const pins = new Map<string, number>();
    const seen = new Set<string>();
    const calls = [...root.calls];
    for (const { definition, version } of calls) {
      if (seen.has(`${definition}\n${version}`)) continue;
      seen.add(`${definition}\n${version}`);
      const found = await this.core.catalog.find(project, definition, version);
      if (version === undefined) pins.set(definition, found.version);
      if (found.program !== DEFINITIONS_PROGRAM) continue;
      calls.push(...((await this.plan(project, definition, found.version))?.calls ?? []));
    }
    return Object.fromEntries(pins);
  }
}
