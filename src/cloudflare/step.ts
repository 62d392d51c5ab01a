// Cloudflare's `step`, on top of `wf`.
import { ReadableStream } from "node:stream/web";
import { type Translation, translate } from "../code/operation.ts";
import type { ReceivedEvent, StepContext, StepOptions, Wf } from "../code/types.ts";
import { signalRun } from "../engine/api/send.ts";
import { checkFunction, checkKeys } from "../values/check.ts";
import { CLOUDFLARE_WAIT_TIMEOUT } from "../values/defaults.ts";
import { quote, WaitTimeoutError } from "../values/errors.ts";
import { enter, type Surroundings, timeOut } from "./attempts.ts";
import { DEFAULT_SETTINGS, durationMs, settingsOf } from "./config.ts";
import { timeoutError } from "./errors.ts";
import type { Modifications } from "./modifiers.ts";
import { restored, storedStream } from "./streams.ts";
import type {
  WorkflowStepRollbackOptions as Rollback,
  StepCallback,
  WorkflowStep,
  WorkflowStepConfig,
} from "./types.ts";

const STEP_RESULT: Translation = {
  stored: (result, step) => (result instanceof ReadableStream ? storedStream(result, step) : undefined),
  value: restored,
};

function asEvent(received: unknown) {
  const { type, payload, timestamp } = received as ReceivedEvent;
  return { payload, timestamp, type };
}

function rollbackOf(run: Surroundings, name: string, options: Rollback): StepOptions<unknown> {
  checkKeys(options, `The options of step ${quote(name)}`, ["rollback", "rollbackConfig"]);
  checkFunction(options.rollback, `The rollback of step ${quote(name)}`);
  const settings = settingsOf(options.rollbackConfig ?? {}, name);
  return {
    rollbackConfig: settings.native,
    rollback(native) {
      const ctx = enter(run, native, name, settings);
      const stepName = `${name}-${ctx.step.count}`;
      return options.rollback({
        ctx,
        stepName,
        error: native.error as Error,
        output: restored(native.output),
      });
    },
  };
}

/** Each mocked event is sent once, under an id of its own, however often the run replays. */
async function sendMocks({ host }: Surroundings, { events }: Modifications, type: string): Promise<void> {
  const { id, start, generation } = host.state;
  for (const [index, { type: event, payload }] of events.entries()) {
    const signal = { event, payload, eventId: `mock ${generation} ${index}` };
    if (event === type) await signalRun(host.core, start.project, { via: "engine" }, id, signal);
  }
}

/** Its methods may be taken off it and passed around. */
export function stepOn(wf: Wf, run: Surroundings): WorkflowStep {
  let uses: Map<string, number> | undefined;
  /** Counts this use of the name, and says whether a test has picked it. */
  const isPicked = (kind: "sleeps" | "eventTimeouts", name: string) => {
    const picked = run.modifications()?.[kind];
    if (!picked) return false;
    uses ??= new Map();
    const index = (uses.get(kind + name) ?? 0) + 1;
    uses.set(kind + name, index);
    return picked.has({ name, index });
  };

  return {
    do<T>(
      name: string,
      second: WorkflowStepConfig | StepCallback<T>,
      third?: StepCallback<T> | Rollback<T>,
      fourth?: Rollback<T>,
    ) {
      const configured = typeof second !== "function";
      const callback = (configured ? third : second) as StepCallback<T>;
      const options = (configured ? fourth : third) as Rollback | undefined;
      if (typeof callback !== "function") checkFunction(callback, `The callback of step ${quote(name)}`);
      const settings = configured ? settingsOf(second ?? {}, name) : DEFAULT_SETTINGS;
      const body = (native: StepContext) => {
        const ctx = enter(run, native, name, settings);
        const mock = run.modifications()?.substituteFor({ name, index: ctx.step.count }, ctx.attempt);
        if (mock && "error" in mock) throw mock.error;
        if (mock && "timesOut" in mock) return timeOut(native);
        return mock ? mock.result : callback(ctx);
      };
      return translate<T>(
        wf.do(name, settings.native, body, options && rollbackOf(run, name, options)),
        STEP_RESULT,
      );
    },

    sleep(name, duration) {
      const ms = durationMs(duration, `The duration of sleep ${quote(name)}`);
      return wf.sleep(name, isPicked("sleeps", name) ? 0 : ms);
    },

    sleepUntil: (name, timestamp) => wf.sleepUntil(name, isPicked("sleeps", name) ? 0 : timestamp),

    waitForEvent(name, options) {
      checkKeys(options, `The options of wait ${quote(name)}`, ["type", "timeout"]);
      const { type, timeout = CLOUDFLARE_WAIT_TIMEOUT } = options;
      const timeoutMs = durationMs(timeout, `timeout of wait ${quote(name)}`);
      const expires = isPicked("eventTimeouts", name);
      const modifications = run.modifications();
      // The run may end before they are all sent.
      if (modifications && !expires) sendMocks(run, modifications, type).catch(() => {});
      return translate(wf.waitForEvent(name, { type, timeout: expires ? 0 : timeoutMs }), {
        value: asEvent,
        error: (error) => (error instanceof WaitTimeoutError ? timeoutError(timeoutMs) : error),
      });
    },
  };
}
