// Which workflows can be started, and which programs this node holds.
import type { Gate, Quota, Start, Terms } from "../kernel/events.ts";
import type { RecordChange } from "../kernel/records.ts";
import { checkName, invalid } from "../values/check.ts";
import { encode } from "../values/codec.ts";
import { quote, StepwellError } from "../values/errors.ts";
import { type JsonSchema, validate } from "../values/schema.ts";
import { askTerms } from "./chores/terms.ts";
import type { Core } from "./core.ts";
import type { InputCheck, Program, Protocol, Workflow } from "./workflow.ts";

/** By name, the version that new runs get: the highest on the node that started last. */
export const WORKFLOW_SPACE = "workflow";
/** By `name@version`, every version that a node has held. */
export const VERSION_SPACE = "workflow-version";
/** By rule, the concurrency or rate limit of the version that new runs get. Due when it has been raised. */
export const LIMIT_SPACE = "limit";

export interface WorkflowInfo {
  name: string;
  version: number;
  program: string;
  cursor?: boolean;
  protocol?: string;
  quotas?: Quota[];
  description?: string;
  debounced?: boolean;
  inputSchema?: JsonSchema;
  inputCheck?: InputCheck;
}

/** Enough of a workflow to start a run of it. */
export interface Startable
  extends Pick<Workflow, "name" | "version" | "program" | "cursor" | "protocol" | "quotas" | "terms"> {
  /** Known only by what another node recorded. */
  unprepared?: boolean;
}

/** Looks up workflows that live in the store, such as JSON definitions. */
export type Source = (project: string, name: string, version?: number) => Promise<Startable | undefined>;

export function isWorkflow(value: unknown): value is Workflow {
  const { name, terms, open } = Object(value) as Partial<Workflow>;
  return typeof name === "string" && typeof terms === "function" && typeof open === "function";
}

/** A workflow's own terms, within what is left of its ancestors' limits. */
export function narrowed(terms: Terms, left: Pick<Start, "maxSteps" | "maxCostUsd">): Terms {
  const least = (own: number | undefined, rest: number | undefined) =>
    rest === undefined ? own : Math.min(own ?? rest, rest);
  const maxCostUsd = least(terms.maxCostUsd, left.maxCostUsd);
  return {
    ...terms,
    maxSteps: least(terms.maxSteps, left.maxSteps),
    maxCostUsd,
    capInherited: maxCostUsd !== terms.maxCostUsd || undefined,
  };
}

export function infoOf(workflow: Workflow): WorkflowInfo {
  const { name, version, program, cursor, protocol, quotas, description, debounced } = workflow;
  return {
    name,
    version,
    program,
    cursor,
    protocol,
    quotas,
    description,
    debounced,
    inputSchema: workflow.jsonSchema(),
    inputCheck: workflow.inputCheck?.(),
  };
}

function fromInfo(core: Core, info: WorkflowInfo): Startable {
  const { name, version, program, debounced, inputCheck = { schema: info.inputSchema } } = info;
  const what = `The input of ${name}`;
  const terms = async (given: unknown, project: string) => {
    if (debounced) return askTerms(core, program, { name, version, project, input: encode(given, what) });
    // The recorded schema catches most mistakes now. The run's first owner applies the real one.
    if (given !== undefined || !inputCheck.optional) await validate(inputCheck.schema, given, what);
    return { input: encode(given, what) };
  };
  return { ...info, terms, unprepared: !debounced };
}

export class Catalog {
  readonly sources: Source[] = [];
  readonly programs = new Map<string, Program>();
  /** Each is loaded at first use. */
  readonly protocols = new Map<string, () => Promise<Protocol>>();
  private readonly core: Core;
  /** Highest version first. */
  private readonly byName = new Map<string, Workflow[]>();

  constructor(core: Core, workflows: readonly Workflow[]) {
    this.core = core;
    for (const workflow of workflows) this.add(workflow);
  }

  add(workflow: Workflow): void {
    if (!isWorkflow(workflow))
      throw invalid(`workflows holds ${quote(workflow)}. Give what defineWorkflow returns.`);
    const { name, version } = workflow;
    const known = this.held(name, version);
    if (known === workflow) return;
    if (known)
      throw invalid(
        `Two workflows are named ${quote(name)} with version ${version}. Rename one, or raise its meta.version.`,
      );
    this.byName.set(
      name,
      [...(this.byName.get(name) ?? []), workflow].sort((a, b) => b.version - a.version),
    );
    this.programs.set(workflow.program, workflow);
  }

  all(): Workflow[] {
    return [...this.byName.values()].flat();
  }

  /** The highest version of each workflow that this node holds. */
  latest(): Workflow[] {
    return [...this.byName.values()].flatMap((versions) => versions.slice(0, 1));
  }

  held(name: string, version?: number): Workflow | undefined {
    return this.byName.get(name)?.find((workflow) => version === undefined || workflow.version === version);
  }

  programOf({ program }: Start): Program {
    const held = this.programs.get(program);
    if (!held) throw new StepwellError("unknown_workflow", `This process does not hold ${program}.`);
    return held;
  }

  protocolOf({ protocol = "" }: Start): Promise<Protocol> | undefined {
    return this.protocols.get(protocol)?.();
  }

  /** As `find`, looking first in the program that the run belongs to. */
  async findFor(run: {
    project: string;
    workflow: string;
    version?: number;
    program?: string;
  }): Promise<Startable> {
    const { project, workflow, version, program } = run;
    return (
      this.programs.get(program ?? "")?.find?.(workflow, version) ?? this.find(project, workflow, version)
    );
  }

  async find(project: string, name: string, version?: number): Promise<Startable> {
    const held = this.held(checkName(name, "The workflow's name"), version);
    if (held) return held;
    for (const source of this.sources) {
      const found = await source(project, name, version);
      if (found) return found;
    }
    const record = await this.core.reader.record({
      space: version === undefined ? WORKFLOW_SPACE : VERSION_SPACE,
      key: version === undefined ? name : `${name}@${version}`,
    });
    if (record) return fromInfo(this.core, JSON.parse(record.value));
    const known = (await this.core.reader.scan({ space: WORKFLOW_SPACE, limit: 20 })).map(({ key }) => key);
    throw new StepwellError(
      "unknown_workflow",
      `There is no workflow ${quote(name)}${version === undefined ? "" : ` with version ${version}`}. Give it to the process that should run it, by createEngine({ workflows }) or stepwell serve.${known.length > 0 ? ` Known: ${known.join(", ")}.` : ""}`,
    );
  }

  /** Gates' limits as last deployed, so that changing one has its effect on a backlog. */
  async limitsOf(gates: Gate[]): Promise<(gate: Gate) => number> {
    const rules = [...new Set(gates.flatMap(({ rule }) => rule ?? []))];
    const records = await Promise.all(
      rules.map((key) => this.core.reader.record({ space: LIMIT_SPACE, key })),
    );
    const limits = new Map(records.map((record, index) => [rules[index], record?.value]));
    return ({ rule, limit }) => Number(limits.get(rule) ?? limit);
  }

  /** Records this node's workflows, so that processes without their code can start them. */
  async publish(): Promise<void> {
    const records = [...this.byName.values()].flatMap((versions) =>
      versions.flatMap((workflow, index) => {
        const value = JSON.stringify(infoOf(workflow));
        const record = { space: VERSION_SPACE, key: `${workflow.name}@${workflow.version}`, value };
        return index > 0 ? [record] : [record, { space: WORKFLOW_SPACE, key: workflow.name, value }];
      }),
    );
    const { roots, committer } = this.core;
    // A process that runs only its own runs must not change what an app's callers get.
    if (roots) await Promise.all(records.map((record) => committer.write([{ ...record, expect: null }])));
    else if (records.length > 0) await committer.write([...records, ...(await this.changedLimits())]);
  }

  private async changedLimits(): Promise<RecordChange[]> {
    const limits = new Map(this.latest().flatMap(({ gateLimits }) => Object.entries(gateLimits ?? {})));
    const changes = [...limits].map(async ([key, limit]) => {
      const before = await this.core.reader.record({ space: LIMIT_SPACE, key });
      const value = String(limit);
      if (before?.value === value) return [];
      // A raise that is still due stays so.
      const isLowered = before?.dueAt === null && Number(before.value) > limit;
      return [{ space: LIMIT_SPACE, key, value, dueAt: isLowered ? undefined : 0 }];
    });
    return (await Promise.all(changes)).flat();
  }
}
