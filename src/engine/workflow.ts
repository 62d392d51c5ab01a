// What a driver gives the engine: workflows that can be started, and executions that move their runs.
import type { ArgsOf, OwnedCommand, ResultOf } from "../kernel/decide.ts";
import type { JournalEvent, Quota, Rewind, Signal, Terms } from "../kernel/events.ts";
import type { RecordChange } from "../kernel/records.ts";
import type { RunState } from "../kernel/state.ts";
import type { JsonSchema } from "../values/schema.ts";
import type { Schedule } from "./chores/schedules.ts";
import type { Core } from "./core.ts";
import type { StepPlan } from "./driving/attempt.ts";

/** Something that a node can hold, and so claim runs for. */
export interface Program {
  open(host: Host): Execution | Promise<Execution>;
  /** A workflow that no node registers and whose code this program has, as a parent has its children's. */
  find?(name: string, version: number | undefined): Workflow | undefined;
  /** For runs that resume from a cursor: where a retry goes on from. */
  rewind?(state: RunState, history: JournalEvent[], from: string | undefined): Rewind | Promise<Rewind>;
}

/** Rules that some runs follow in place of the usual ones. They need no code of the user's, so every process has them. */
export interface Protocol extends Required<Pick<Program, "rewind">> {
  /** Gives the event to a wait, with `records` in the same commit, or refuses it. */
  signal(core: Core, state: RunState, signal: Signal, records?: RecordChange[]): Promise<void>;
}

/** What a process without a workflow's code checks of its input. */
export interface InputCheck {
  schema?: JsonSchema;
  /** The input may be left out, which a JSON Schema cannot say. */
  optional?: boolean;
}

declare const types: unique symbol;

/** One version of a workflow, however it was written. */
export interface Workflow<Input = never, Output = unknown> extends Program {
  readonly name: string;
  readonly version: number;
  /** Nodes that hold a program of this name can drive its runs. */
  readonly program: string;
  /** Its runs resume from a cursor, never by replay. */
  readonly cursor?: boolean;
  /** A key of the catalog's `protocols`. */
  readonly protocol?: string;
  readonly quotas?: Quota[];
  readonly description?: string;
  readonly debounced?: boolean;
  /** By rule, its concurrency and rate limits. They also hold for runs that are already in line. */
  readonly gateLimits?: Record<string, number>;
  readonly schedules?: readonly Schedule[];
  /** Turns a command line into input. */
  readonly prepare?: (command: { argv: string[]; cwd: string }) => unknown;
  jsonSchema(): JsonSchema | undefined;
  /** Where `jsonSchema` would refuse input that the workflow takes. */
  inputCheck?(): InputCheck | undefined;
  /** Checks the input, and sets the limits that follow from it. */
  terms(input: unknown, project: string): Terms | Promise<Terms>;
  readonly [types]?: (input: Input) => Output;
}

export interface Mismatch {
  /** The recorded operation that the code does not ask for. */
  step: string;
  reason: string;
  /** How long the code gets to prove itself merely slow. Absent: nothing suggests otherwise. */
  graceMs?: number;
}

/** One run's workflow in memory. The host calls it only between microtask drains. */
export interface Execution {
  /** Sees every event of the segment, in order and ahead of its delivery. A cursor's run sees only new ones. */
  record(event: JournalEvent): void;
  /**
   * Hands over one start, settlement, unwinding or fork. False: not ready for it, so it is offered again.
   * A cursor's run is first handed what its cursor has not moved past.
   */
  deliver(event: JournalEvent): boolean;
  /** Submits what the workflow has asked for. True when it now waits for nothing but the journal. */
  flush(): boolean;
  /** Asked when nothing more can be delivered. `next` is the event that was refused, if any. */
  mismatch?(next: JournalEvent | undefined): Mismatch | undefined;
  /** Its promises are never settled. */
  drop(): void;
}

/** The engine as an execution sees it. */
export interface Host {
  readonly core: Core;
  /** May be ahead of what the execution has been shown. */
  readonly state: RunState;
  /** The number of the last event delivered. */
  readonly position: number;
  /** Commands submitted in one flush share a commit. `done` is called once it is on disk. */
  submit<C extends OwnedCommand>(
    command: C,
    args: ArgsOf<C>,
    done?: (result: ResultOf<C>) => void,
    facts?: { records: RecordChange[] },
  ): void;
  /** Makes attempts of a step, here, until it settles. `fresh`: the journal does not have it yet. */
  runStep(plan: StepPlan, fresh: boolean): void;
  /** The workflow has asked for something: have `flush` called. */
  nudge(): void;
}
