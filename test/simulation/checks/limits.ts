// Concurrency, rate limits, debounce, schedules and each node's bound on steps.
import { decode } from "../../../src/values/codec.ts";
import type { Checker } from "../disk.ts";
import { LIMITS, TICK_MS } from "../workflows.ts";
import type { World } from "../world.ts";

const keyOf = ({ state }) => decode(state.start.input).key;
/** A step that awaits operations nested in it holds no slot. */
const isPlainStep = (name) => !name.startsWith("nest") && !/\.nest\d+$/.test(name);
const isStepping = ({ state }) =>
  state.ops.values().some(({ name, step }) => step?.status === "running" && isPlainStep(name));

export function checkLimits(world: World): Checker {
  const runsOf = (workflow) =>
    [...world.disk.runs.values()].filter(({ state }) => state.start?.workflow === workflow);
  const begunAt = new Map<string, number>();
  const ticks: number[] = [];
  let bodies = [];

  world.onEffects.push((effect) => {
    if (effect.statement.body) return;
    const { node, runId } = effect.execution;
    bodies = [...bodies.filter(({ done, context }) => !done && !context.signal.aborted), effect];
    if (bodies.filter(({ execution }) => execution.node === node).length > node.maxSteps)
      world.fail("limits", `A node runs more than its ${node.maxSteps} steps.`, runId);
  });

  return {
    event(run, event) {
      const { kind } = event;
      const workflow = run.state.start?.workflow;
      const fail = (message) => world.fail("limits", `Event ${event.seq}: ${message}.`, run.id);
      if (kind === "run.started" && event.workflow === "cron" && event.key)
        ticks.push(Date.parse(event.key.slice(-24)));
      if (kind === "run.started" && event.debounce) {
        const pending = runsOf("debounced").filter(({ state }) => state.notBefore !== undefined);
        if (pending.some((other) => keyOf(other) === decode(event.input).key))
          fail("a start did not join the one pending");
      }
      if (kind === "run.claimed" && workflow === "rated" && run.state.ratePassed && !begunAt.has(run.id)) {
        begunAt.set(run.id, event.at);
        const times = [...begunAt.values()].sort((a, b) => a - b);
        if (times.some((at, index) => at - times[index - LIMITS.rate] < LIMITS.ratePeriodMs))
          fail("the rate limit is broken");
      }
      // A fork copies steps, and holds no slot for that.
      if (kind !== "step.started" || !run.state.owner) return;
      if (workflow === "rated" && !begunAt.has(run.id)) fail("it passed no rate limit");
      if (!(workflow in LIMITS)) return;
      const others = runsOf(workflow).filter((other) => other !== run && isStepping(other));
      if (others.length >= LIMITS[workflow]) fail(`${others.map(({ id }) => id)} fill the limit already`);
      if (
        workflow === "limited" &&
        others.filter((other) => keyOf(other) === keyOf(run)).length >= LIMITS.perKey
      )
        fail("the limit of its key is full already");
    },

    end() {
      if (ticks.length > 0) world.saw("schedule");
      ticks.sort((a, b) => a - b);
      if (ticks.some((tick, index) => index > 0 && tick - ticks[index - 1] !== TICK_MS))
        world.fail("schedules", `The ticks that started runs are ${ticks}.`);
    },
  };
}
