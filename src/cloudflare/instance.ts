import { cancelRun, holdRun } from "../engine/api/control.ts";
import { removeRun } from "../engine/api/remove.ts";
import { signalRun } from "../engine/api/send.ts";
import { dispatch } from "../engine/dispatch.ts";
import { type Rewind, typeOf } from "../kernel/events.ts";
import { currentHistory, operationsIn, planRewind } from "../kernel/rewind.ts";
import { phaseOf, type RunState, rootOf } from "../kernel/state.ts";
import { checkChoice, checkKeys } from "../values/check.ts";
import { decode } from "../values/codec.ts";
import { quote } from "../values/errors.ts";
import { instanceError } from "./errors.ts";
import { loadInstance, type Target } from "./identity.ts";
import { type SubscribeOptions, Subscription } from "./subscription.ts";
import type { InstanceStatus, StepPlace } from "./types.ts";

const OPERATION_TYPES = { do: "step", sleep: "sleep", waitForEvent: "wait" };

function standingOf(state: RunState): InstanceStatus["status"] {
  if (state.unwinding) return "rollingBack";
  const phase = phaseOf(state);
  if (phase === "paused") return state.ops.running > 0 ? "waitingForPause" : "paused";
  if (phase === "blocked") return "unknown";
  if (phase === "sleeping" || phase === "waiting") return "waiting";
  return state.epoch === 0 ? "queued" : "running";
}

export function statusOf(state: RunState): InstanceStatus {
  const { end } = state;
  if (!end) return { status: standingOf(state), output: null };
  if (end.status === "succeeded") return { status: "complete", output: decode(end.output) ?? null };
  if (end.status === "cancelled") return { status: "terminated", output: null };
  return { status: "errored", output: null, error: { name: end.error.name, message: end.error.message } };
}

export class WorkflowInstance {
  readonly id: string;
  readonly #target: Target;

  constructor(target: Target, id: string) {
    this.#target = target;
    this.id = id;
  }

  async status(): Promise<InstanceStatus> {
    return statusOf(await this.#load());
  }

  async pause(): Promise<void> {
    await holdRun(this.#target.core, this.#target.project, await this.#unfinished("pause"), "pause");
  }

  async resume(): Promise<void> {
    await holdRun(this.#target.core, this.#target.project, await this.#unfinished("resume"), "resume");
  }

  async terminate(options: { rollback?: boolean } = {}): Promise<void> {
    checkKeys(options, "The options of terminate", ["rollback"]);
    await this.#cancel(await this.#unfinished("terminate"), "terminated", options.rollback);
  }

  async sendEvent(event: { type: string; payload?: unknown }): Promise<void> {
    checkKeys(event, "The event", ["type", "payload"]);
    const { core, project } = this.#target;
    await signalRun(core, project, { via: "engine" }, (await this.#load()).id, {
      event: event.type,
      payload: event.payload,
    });
  }

  /** Runs it again from the top or, keeping the results before it, from one step. */
  async restart(options: { from?: StepPlace } = {}): Promise<void> {
    checkKeys(options, "The options of restart", ["from"]);
    const { core } = this.#target;
    let state = await this.#load();
    if (!state.end) {
      // A restart that would be refused must leave the instance running.
      await this.#rewind(state, options.from);
      await this.#cancel(state.id, "restarted");
      state = await this.#load();
    }
    const rewind = await this.#rewind(state, options.from);
    core.roots?.add(rootOf(state));
    await dispatch(core, state.id, "retry", { seq: state.seq, rewind });
  }

  async delete(): Promise<void> {
    const { id } = await this.#load();
    await this.#cancel(id, "deleted");
    if ((await removeRun(this.#target.core, id)).unfinished)
      throw instanceError(
        "cannot_delete",
        `Instance ${quote(this.id)} was restarted meanwhile. Delete it again.`,
      );
  }

  async subscribe(options: SubscribeOptions = {}): Promise<Subscription> {
    checkKeys(options, "The options of subscribe", ["cursor", "filter"]);
    return new Subscription(this.#target, (await this.#load()).id, this.id, options);
  }

  #load(): Promise<RunState> {
    return loadInstance(this.#target, this.id);
  }

  #cancel(runId: string, how: string, rollback?: boolean): Promise<unknown> {
    return cancelRun(this.#target.core, this.#target.project, runId, {
      reason: `The instance was ${how}.`,
      rollback,
    });
  }

  async #unfinished(action: string): Promise<string> {
    const state = await this.#load();
    if (!state.end) return state.id;
    throw instanceError(
      `cannot_${action}`,
      `Instance ${quote(this.id)} is ${statusOf(state).status}. Only a restart can move it.`,
    );
  }

  async #rewind(state: RunState, from: StepPlace | undefined): Promise<Rewind> {
    const history = currentHistory(
      await this.#target.core.reader.events(state.id, state.segmentSeq, state.seq),
    );
    const ops = [...operationsIn(history).values()].map(({ opened }) => opened);
    if (!from) return { voided: ops.map(({ op }) => op), newKeys: true };
    checkKeys(from, "from", ["name", "count", "type"]);
    const { name, count = 1, type = "do" } = from;
    const wanted = OPERATION_TYPES[checkChoice(type, "from.type", ["do", "sleep", "waitForEvent"])];
    const found = ops.filter((opened) => opened.name === name && typeOf(opened) === wanted)[count - 1];
    if (!found)
      throw instanceError(
        "cannot_restart",
        `Instance ${quote(this.id)} has not reached use ${count} of the ${type} step ${quote(name)}. Check its name, count and type.`,
      );
    // Cloudflare's steps see no idempotency keys, so there are none that renumbering could swap.
    return planRewind(state, history, found.op, true);
  }
}
