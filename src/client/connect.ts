// The engine's API, over HTTP.
import type { EngineProject } from "../create-engine.ts";
import type { Cause, CauseOptions } from "../engine/api/cause.ts";
import type { Runs, StartOptions } from "../engine/api/types.ts";
import type { WorkflowSummary } from "../engine/api/workflows.ts";
import type { AuditFilter, AuditPage } from "../server/audit.ts";
import type { KeyInfo, KeyOptions } from "../server/keys.ts";
import { invalid } from "../values/check.ts";
import { quote } from "../values/errors.ts";
import { Calls } from "./calls.ts";
import { Connection, type ConnectOptions } from "./connection.ts";
import { follow, Waits } from "./following.ts";

export interface Client extends EngineProject {
  readonly runs: Runs & {
    /** Walks back from a step through what led to it. */
    cause(id: string, options?: CauseOptions): Promise<Cause>;
  };
  readonly workflows: { list(): Promise<WorkflowSummary[]> };
  /** The keys of the caller's own project. */
  readonly keys: {
    create(options: Omit<KeyOptions, "project">): Promise<KeyInfo & { apiKey: string }>;
    list(): Promise<KeyInfo[]>;
    revoke(keyId: string): Promise<KeyInfo>;
  };
  readonly audit: { list(filter?: AuditFilter): Promise<AuditPage> };
  /** Any operation of the HTTP API by its id, with its fields and its answer in camelCase. */
  call<Result = unknown>(
    operation: string,
    args?: object,
    options?: { signal?: AbortSignal },
  ): Promise<Result>;
}

/** A workflow's code stays here: the server is told its name and version. */
function startOf<Input, Output>(options: StartOptions<Input, Output>): object {
  if (Reflect.get(Object(options), "transaction") !== undefined)
    throw invalid("A start over HTTP cannot join your transaction. Use an engine on the same database.");
  const workflow = options?.workflow;
  if (typeof workflow !== "object" || !workflow) return options;
  // A definition that was loaded from a file has no version until it is stored.
  return { ...options, workflow: workflow.name, version: options.version ?? (workflow.version || undefined) };
}

/** Makes no request until it is used, and holds nothing that needs closing. */
export function connect(options: ConnectOptions): Client {
  const connection = new Connection(options);
  const calls = new Calls(connection);
  const waits = new Waits(connection, calls);
  const call = <Result>(operation: string, args: object = {}) => calls.call<Result>(operation, args);
  const onRun =
    (operation: string) =>
    <Result>(run: string, more?: object) =>
      call<Result>(operation, { ...more, run });
  const field = async <Result>(name: string, operation: string, args?: object) =>
    (await call<Record<string, Result>>(operation, args))[name] as Result;
  return {
    runs: {
      start: async (start) => call("start_run", startOf(start)),
      async startMany(starts) {
        if (!Array.isArray(starts))
          throw invalid(`startMany was given ${quote(starts)}. Give an array of starts.`);
        return field("runs", "start_runs", { starts: starts.map(startOf) });
      },
      wait: (id, following) => waits.wait(id, following),
      get: onRun("get_run"),
      list: (filter) => call("list_runs", filter),
      journal: onRun("list_run_events"),
      watch: (id, following) => follow(connection, id, "events", following),
      stream: (id, following) => follow(connection, id, "stream", following),
      why: (run) => field("why", "get_run_why", { run }),
      trace: onRun("get_run_trace"),
      cause: onRun("get_step_cause"),
      signal: onRun("signal_run"),
      cancel: onRun("cancel_run"),
      pause: (run) => call("pause_run", { run }),
      resume: (run) => call("resume_run", { run }),
      retry: onRun("retry_run"),
      fork: onRun("fork_run"),
      cancelMany: (filter, more) => call("cancel_runs", { ...more, filter }),
      retryMany: (filter, more) => call("retry_runs", { ...more, filter }),
    },
    events: { publish: (event) => call("publish_event", event) },
    definitions: {
      put: (definition) => call("put_definition", definition),
      get: (id, more) => call("get_definition", { ...more, id }),
      list: (page) => call("list_definitions", page),
    },
    approvals: {
      list: (page) => call("list_approvals", page),
      // The server knows who is asking, and takes no word for it.
      decide: (id, decision) => call("decide_approval", { ...decision, by: undefined, id }),
    },
    subjects: { erase: (userId) => call("erase_subject", { userId }) },
    workflows: { list: () => field("workflows", "list_workflows") },
    keys: {
      create: (key) => call("create_key", key),
      list: () => field("keys", "list_keys"),
      revoke: (keyId) => call("revoke_key", { keyId }),
    },
    audit: { list: (filter) => call("list_audit", filter) },
    call: (operation, args = {}, more) => calls.call(operation, args, more?.signal),
  };
}
