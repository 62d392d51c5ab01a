// Replays every run from every prefix of its journal. Each must see what the live run saw, as far as it goes.
import { Core } from "../../../src/engine/core.ts";
import { dryRun } from "../../../src/engine/driving/dry-run.ts";
import { settingsOf } from "../../../src/engine/settings.ts";
import { apply } from "../../../src/kernel/fold.ts";
import { RunState } from "../../../src/kernel/state.ts";
import { VirtualClock } from "../../../src/testing/virtual-clock.ts";
import { decode } from "../../../src/values/codec.ts";
import type { Checker } from "../disk.ts";
import { workflowsOf } from "../workflows.ts";
import type { World } from "../world.ts";

const eraOf = (runId, { segment, generation }) => `${runId} ${segment} ${generation}`;

export function checkReplays(world: World): Checker {
  /** The longest trace of each segment and generation that is known to rest on committed events. */
  const longest = new Map<string, string[]>();
  const executions = new Set<string>();
  let latest = { trace: [] };

  function witness(runId: string, era: string, trace: string[], who: string): void {
    const known = longest.get(era) ?? [];
    const index = trace.findIndex((line, at) => at < known.length && line !== known[at]);
    if (index >= 0)
      world.fail("replay", `${who} saw "${trace[index]}" where another saw "${known[index]}".`, runId);
    if (trace.length > known.length) longest.set(era, [...trace]);
  }

  world.onExecution = (execution) => {
    latest = execution;
    const era = `${eraOf(execution.runId, execution)} ${execution.node?.id}`;
    if (execution.node && executions.has(era)) world.saw("replay on the same node");
    executions.add(era);
  };
  world.onEffects.push(({ execution }) =>
    witness(execution.runId, eraOf(execution.runId, execution), execution.trace, "A live run"),
  );

  /** A wait that lost a race must have taken no event. */
  function checkLosers({ id, events }, state: RunState, trace: string[]): void {
    if (state.generation > 0 || state.start.fork) return;
    for (const { kind, name } of events.slice(state.segmentSeq, state.seq)) {
      if (kind === "wait.completed" && trace.some((line) => line.startsWith(`${name} = "lost"`)))
        world.fail("races", `${name} lost its race, and took an event all the same.`, id);
    }
  }

  async function replayAll(run, clock, cores: Core[]): Promise<void> {
    const state = new RunState(run.id);
    for (const event of run.events) {
      apply(state, structuredClone(event));
      const matters =
        "name" in event || /^run\.(started|continued|retried|forked|unwinding|succeeded)/.test(event.kind);
      if (!matters || state.start.unprepared || state.epoch === 0 || event.seq < run.copied) continue;
      // Revision 1 goes first, since it stops at a patch that revision 0 would run past.
      let mismatch = await clock.finish(dryRun(cores[1], state));
      if (mismatch) mismatch = await clock.finish(dryRun(cores[0], state));
      if (mismatch) return world.fail("replay", `Up to event ${event.seq}: ${mismatch.reason}`, run.id);
      const era = eraOf(run.id, state);
      witness(run.id, era, latest.trace, `A replay up to event ${event.seq}`);
      checkLosers(run, state, latest.trace);
      if (event.kind !== "run.succeeded") continue;
      const output = decode(event.output);
      witness(run.id, era, output, "The run's output");
      if (latest.trace.length < output.length && state.start.version === 1)
        await clock.finish(dryRun(cores[0], state));
      if (latest.trace.length < output.length)
        world.fail("replay", "A replay stops short of the output.", run.id);
    }
  }

  return {
    async end() {
      const clock = new VirtualClock();
      const cores = [0, 1].map((revision) => {
        const onError = (error) => world.fail("errors", error.stack);
        const core = new Core(
          { clockOffsetMs: 0 },
          settingsOf({ workflows: workflowsOf(world, revision, false), clock, onError }),
        );
        core.reader.events = async (runId, from, to) => world.disk.runs.get(runId).events.slice(from, to);
        return core;
      });
      for (const run of world.disk.runs.values()) if (!world.failure) await replayAll(run, clock, cores);
    },
  };
}
