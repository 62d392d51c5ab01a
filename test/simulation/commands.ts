// Random commands through the public API of any node. Each checks its answer against the disk.
import { isDeepStrictEqual as same } from "node:util";
import { decode } from "../../src/values/codec.ts";
import { EVENTS, KEYS } from "./programs.ts";
import { STARTABLE } from "./workflows.ts";
import type { World } from "./world.ts";

export const COMMANDS = {
  ...{ start: 8, signal: 6, publish: 5, cancel: 1.5, pause: 1, resume: 2 },
  ...{ retry: 2, fork: 0.7, watch: 1, wait: 1, stream: 1, inspect: 1 },
};

const MAX_RUNS = 40;

/** Errors that a sound engine may answer with. */
const REFUSALS =
  /^(store_|engine_closed|run_terminal|run_not_ended|run_failed|retry_ambiguous|outcome_unknown|step_not_found)/;

export class Commands {
  /** Every event that was sent, by its payload. */
  readonly sent = new Map<string, { acknowledged?: boolean; runId?: string; options }>();
  /** Calls that have had no answer. */
  readonly open = new Set<{ name: string; node }>();
  private readonly world: World;
  private readonly keys = new Map<string, string>();

  constructor(world: World) {
    this.world = world;
  }

  issue(name: string, ...args): void {
    const { world } = this;
    const node = world.random.pick(world.nodes.filter((one) => !one.crashed && !one.frozen));
    if (!node || (name !== "start" && world.disk.runs.size === 0)) return;
    if (name === "start" && world.disk.runs.size >= MAX_RUNS) return;
    const call = { name, node };
    this.open.add(call);
    this[name](node.engine, ...args)
      .then(
        () => world.saw(`command ${name}`),
        (error) => REFUSALS.test(error.code) || world.fail("errors", `${name}: ${error.stack}`),
      )
      .finally(() => this.open.delete(call));
  }

  /** Mostly a run that `suits` the command. */
  private someRun(suits = ({ state }) => !state.end) {
    const all = [...this.world.disk.runs.values()];
    const suited = all.filter(suits).slice(-this.world.weather.focus);
    return this.world.random.pick(suited.length > 0 && this.world.random.chance(0.9) ? suited : all);
  }

  private expect(holds: unknown, message: string, runId?: string): void {
    if (!holds) this.world.fail("commit first", message, runId);
  }

  async start(engine) {
    const { random, programs, disk } = this.world;
    const holdsCode = engine.core.catalog.held("debounced");
    const wanted = random.maybe(0.8, this.world.weather.favourite) ?? random.pick(STARTABLE);
    const workflow = holdsCode || wanted !== "debounced" ? wanted : "plain";
    const idempotencyKey = random.maybe(0.3, `${workflow}-${random.int(0, 2)}`);
    const input = { program: random.int(0, programs.length - 1), key: random.pick(KEYS) };
    const { runId } = await engine.runs.start({
      ...{ workflow, input, idempotencyKey },
      priority: random.maybe(0.6, random.int(-2, 2)),
      delay: random.maybe(workflow === "debounced" ? 0 : 0.15, random.ms()),
      timeout: random.maybe(0.1, 4 * random.ms()),
    });
    const inputs = disk.runs
      .get(runId)
      ?.events.flatMap((event) => (event.input ? [decode(event.input)] : []));
    this.expect(
      inputs && (idempotencyKey || inputs.some((one) => same(one, input))),
      "A start was lost.",
      runId,
    );
    if (!idempotencyKey) return;
    this.expect(
      (this.keys.get(idempotencyKey) ?? runId) === runId,
      `${idempotencyKey} gave two runs.`,
      runId,
    );
    this.keys.set(idempotencyKey, runId);
  }

  /** A new event or, sometimes, one that has an id and was sent before. */
  private eventFor(runId: string | undefined, wanted) {
    const { random } = this.world;
    const earlier = [...this.sent.values()].filter((one) => one.runId === runId && one.options.eventId);
    if (!wanted && earlier.length > 0 && random.chance(0.2)) return random.pick(earlier.slice(-2));
    const payload = `event-${random.hex(10)}`;
    const what = wanted ?? { event: random.pick(EVENTS), ...(!runId && { key: random.pick(KEYS) }) };
    const event = { runId, options: { ...what, payload, eventId: random.maybe(0.5, payload) } };
    this.sent.set(payload, event);
    return event;
  }

  private acknowledge(event, outcome: string): void {
    this.world.saw(`event ${outcome}`);
    event.acknowledged = true;
    this.expect(
      this.world.stored.has(event.options.payload),
      `${event.options.payload} was lost.`,
      event.runId,
    );
  }

  async signal(engine, runId = this.someRun().id, wanted = undefined) {
    const event = this.eventFor(runId, wanted);
    this.acknowledge(event, (await engine.runs.signal(runId, event.options)).outcome);
  }

  async publish(engine, wanted = undefined) {
    const event = this.eventFor(undefined, wanted);
    this.acknowledge(event, (await engine.events.publish(event.options)).outcome);
  }

  /** Once `call` is answered, the run must be, or have been meanwhile, as `isSo` says. */
  private async change(run, call, isSo: (state) => unknown, kinds: RegExp) {
    const [before, from] = [isSo(run.state), run.events.length];
    await call;
    const since = run.events.slice(from).some(({ kind }) => kinds.test(kind));
    this.expect(before || since, `An acknowledged command left no ${kinds} from event ${from} on.`, run.id);
  }

  async cancel(engine) {
    const run = this.someRun();
    const call = engine.runs.cancel(run.id, { rollback: this.world.random.chance(0.5) });
    const endings = /run\.(cancelled|unwinding|succeeded|failed|stopped|timed_out)/;
    await this.change(run, call, (state) => state.end || state.unwinding, endings);
  }

  async pause(engine) {
    const run = this.someRun();
    await this.change(run, engine.runs.pause(run.id), (state) => state.paused, /run\.paused/);
  }

  async resume(engine, run = this.someRun(({ state }) => state.paused)) {
    await this.change(
      run,
      engine.runs.resume(run.id),
      (state) => !state.paused,
      /run\.(resumed|unwinding|retried)/,
    );
  }

  private from(run) {
    const steps = run.events.filter(({ kind }) => kind === "step.started");
    return this.world.random.maybe(0.4, this.world.random.pick(steps)?.op);
  }

  async retry(engine) {
    // A child that only its parent's cancel would end must not be set going again.
    const run = this.someRun(({ state }) => state.end && state.end.status !== "succeeded");
    if (decode(run.state.start.input).program === undefined) return;
    await this.change(run, engine.runs.retry(run.id, { from: this.from(run) }), () => false, /run\.retried/);
  }

  async fork(engine) {
    const run = this.someRun(() => true);
    if (decode(run.state.start.input).program === undefined) return;
    const { runId } = await engine.runs.fork(run.id, { from: this.from(run) });
    this.expect(this.world.disk.runs.has(runId), "A fork was lost.", run.id);
  }

  async watch(engine) {
    const run = this.someRun();
    let next = 0;
    for await (const { seq, kind } of engine.runs.watch(run.id)) {
      this.expect(
        seq === next++ && run.events[seq]?.kind === kind,
        `A watcher saw ${kind} as event ${seq}.`,
        run.id,
      );
    }
    const ending = run.events
      .slice(0, next)
      .some(({ kind }) => /run\.(succ|fail|stop|canc|timed)/.test(kind));
    this.expect(ending, `A watch ended at event ${next}, before its run.`, run.id);
  }

  async wait(engine) {
    const run = this.someRun();
    const output = await engine.runs.wait(run.id);
    const found = run.events.some(
      (event) => event.kind === "run.succeeded" && same(decode(event.output), output),
    );
    this.expect(found, "A wait gave an output that is not on disk.", run.id);
  }

  /** What is left after the resets must be exactly what the attempts that succeeded sent. */
  async stream(engine) {
    const run = this.someRun(({ events }) => events.some(({ kind }) => kind === "step.streaming"));
    const texts = new Map<string, string[]>();
    for await (const { op, reset, chunk } of engine.runs.stream(run.id))
      texts.set(op, reset ? [] : [...(texts.get(op) ?? []), chunk]);
    if (run.state.generation > 0 || run.state.segment > 0 || run.copied > 0) return;
    for (const { op } of run.events.filter(({ kind }) => kind === "step.streaming")) {
      const done = run.events.findLast((event) => event.op === op && event.kind === "step.completed");
      const expected = done ? [0, 1].map((part) => `${decode(done.output).trim()}/${part}`) : [];
      if (!same(texts.get(op), expected))
        this.world.fail("streams", `${op} streamed ${texts.get(op)}.`, run.id);
      this.world.saw("stream read");
    }
  }

  async inspect({ runs }) {
    const { id } = this.someRun();
    await Promise.all([runs.get(id), runs.why(id), runs.list({ status: "running" })]);
  }
}
