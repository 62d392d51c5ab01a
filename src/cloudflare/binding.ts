// What `env.MY_WORKFLOW` is on Cloudflare.
import { commitStart, planStart } from "../engine/api/start.ts";
import type { Core } from "../engine/core.ts";
import type { Workflow } from "../engine/workflow.ts";
import { checkInteger, checkKeys, checkName, invalid } from "../values/check.ts";
import { DEFAULT_PROJECT } from "../values/defaults.ts";
import { hasCode, messageOf, quote } from "../values/errors.ts";
import { keptMsOf } from "./config.ts";
import { instanceError } from "./errors.ts";
import { checkId, findInstance, keyOf, loadInstance, type Target } from "./identity.ts";
import { WorkflowInstance } from "./instance.ts";
import { modificationsOf } from "./modifiers.ts";
import type { CreateOptions } from "./types.ts";

const MAX_BATCH = 100;
/** Cloudflare's numbers for what can go wrong with one entry of a batch. */
const CODES = { internal: 10001, unstorable: 10002, notFound: 10400, exists: 10405, repeated: 10415 };

export type BatchOptions<Params> =
  { instances: CreateOptions<Params>[] } | ({ count: number } & Omit<CreateOptions<Params>, "id">);

export interface BatchResult {
  created: WorkflowInstance[];
  errors: { index: number; id?: string; code: number; message: string }[];
}

function checkBatch<T>(batch: T[], what: string): T[] {
  if (!Array.isArray(batch)) throw invalid(`${what} is ${quote(batch)}. Give a list.`);
  checkInteger(batch.length, `The length of ${what}`, 1, MAX_BATCH);
  return batch;
}

function checkCreate(options: CreateOptions): void {
  checkKeys(options, "The instance's options", ["id", "params", "retention", "locationHint"]);
  if (options.id !== undefined) checkId(options.id);
  keptMsOf(options.retention);
}

function listOf<Params>(options: BatchOptions<Params>): CreateOptions<Params>[] {
  checkKeys(
    options,
    "The batch",
    "count" in Object(options) ? ["count", "params", "retention", "locationHint"] : ["instances"],
  );
  if (!("count" in options)) return options.instances;
  const { count, ...each } = options;
  return Array(checkInteger(count, "count", 1, MAX_BATCH)).fill(each);
}

export class WorkflowBinding<Params = unknown> {
  readonly #target: Target;

  constructor(target: Target) {
    this.#target = target;
  }

  static targetOf(binding: WorkflowBinding<never>): Target {
    if (#target in Object(binding)) return binding.#target;
    throw invalid(
      `${quote(binding)} is not a workflow's binding. Give what binding(engine, workflow) returns.`,
    );
  }

  async get(id: string): Promise<WorkflowInstance> {
    await loadInstance(this.#target, id);
    return new WorkflowInstance(this.#target, id);
  }

  async create(options: CreateOptions<Params> = {}): Promise<WorkflowInstance> {
    checkCreate(options);
    const { core, project, workflow } = this.#target;
    const { id, params: input } = options;
    const start = await planStart(
      core,
      project,
      { workflow, input, idempotencyKey: id && keyOf(workflow, id) },
      { ownKeptMs: keptMsOf(options.retention) },
    );
    // An id that was made here is a run's own, which no key stands for.
    const started =
      id?.startsWith("run_") && (await findInstance(this.#target, id))
        ? undefined
        : await commitStart(core, start);
    if (!started?.created)
      throw instanceError(
        "already_exists",
        `${workflow} has an instance ${quote(id)}. Get that one, or give another id.`,
      );
    const instance = new WorkflowInstance(this.#target, id ?? started.run.runId);
    modificationsOf(core, workflow)?.created.push(instance.id);
    return instance;
  }

  createBatch(options: BatchOptions<Params>): Promise<BatchResult>;
  /** Leaves out the ids that are in use. */
  createBatch(batch: CreateOptions<Params>[]): Promise<WorkflowInstance[]>;
  async createBatch(
    given: BatchOptions<Params> | CreateOptions<Params>[],
  ): Promise<BatchResult | WorkflowInstance[]> {
    const batch = checkBatch(Array.isArray(given) ? given : listOf(given), "the batch");
    for (const options of batch) checkCreate(options);
    const isRepeat = (index: number, id?: string) =>
      id !== undefined && batch.findIndex((other) => other.id === id) < index;
    const outcomes = await Promise.allSettled(
      batch.map(async (options, index) => {
        if (!isRepeat(index, options.id)) return this.create(options);
        throw instanceError("duplicate_in_batch", `The id ${quote(options.id)} comes twice in the batch.`);
      }),
    );
    const result: BatchResult = { created: [], errors: [] };
    for (const [index, outcome] of outcomes.entries()) {
      if (outcome.status === "fulfilled") {
        result.created.push(outcome.value);
        continue;
      }
      const { reason } = outcome;
      const id = batch[index]?.id;
      const taken = isRepeat(index, id)
        ? CODES.repeated
        : hasCode(reason, "instance.already_exists") && CODES.exists;
      // A list has no place for errors, and a lost start must not pass in silence.
      if (!taken && (Array.isArray(given) || !/^value_/.test(reason.code))) throw reason;
      result.errors.push({
        index,
        ...(id && { id }),
        code: taken || CODES.unstorable,
        message: messageOf(reason),
      });
    }
    return Array.isArray(given) ? result.created : result;
  }

  async deleteBatch(
    ids: string[],
  ): Promise<{ deleted: { id: string }[]; errors: { id: string; code: number; message: string }[] }> {
    const unique = [...new Set(checkBatch(ids, "the list of ids").map(checkId))];
    const outcomes = await Promise.allSettled(
      unique.map((id) => new WorkflowInstance(this.#target, id).delete()),
    );
    const failureOf = (id: string) => (outcomes[unique.indexOf(id)] as Partial<PromiseRejectedResult>).reason;
    return {
      deleted: ids.filter((id) => !failureOf(id)).map((id) => ({ id })),
      errors: ids.filter(failureOf).map((id) => ({
        id,
        code: hasCode(failureOf(id), "instance.not_found") ? CODES.notFound : CODES.internal,
        message: messageOf(failureOf(id)),
      })),
    };
  }
}

/** Cloudflare's API for creating and commanding the instances of a workflow. */
export function binding<Params>(
  engine: { readonly core: Core },
  workflow: Workflow<Params, unknown> | string,
  options: { project?: string } = {},
): WorkflowBinding<Params> {
  if (!engine?.core)
    throw invalid(`binding was given ${quote(engine)}. Give the engine, and then the workflow.`);
  checkKeys(options, "The binding's options", ["project"]);
  return new WorkflowBinding({
    core: engine.core,
    project: checkName(options.project ?? DEFAULT_PROJECT, "The project's name"),
    workflow: checkName(typeof workflow === "string" ? workflow : workflow?.name, "The workflow's name"),
  });
}
