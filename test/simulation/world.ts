// One simulation: a storm of commands and faults, then a calm in which everything must finish.
import { createHash } from "node:crypto";
import Sqlite from "better-sqlite3";
import { PATIENCE_MS } from "../../src/engine/outage.ts";
import { topicOf } from "../../src/kernel/records.ts";
import { VirtualClock } from "../../src/testing/virtual-clock.ts";
import { checkEffects } from "./checks/effects.ts";
import { checkEvents } from "./checks/events.ts";
import { checkJournals } from "./checks/journals.ts";
import { checkLimits } from "./checks/limits.ts";
import { checkOrder } from "./checks/order.ts";
import { checkRecords, leftovers } from "./checks/records.ts";
import { checkReplays } from "./checks/replays.ts";
import { checkTransactions } from "./checks/transactions.ts";
import { COMMANDS, Commands } from "./commands.ts";
import { Disk } from "./disk.ts";
import { LEASE_MS, Node } from "./node.ts";
import { makePrograms, NEVER } from "./programs.ts";
import { Random } from "./random.ts";
import { workflowsOf } from "./workflows.ts";

const START = Date.UTC(2030, 0, 1);
const STORM_MS = 10_000;
/** In the calm, a run that is not finished must move this often. Code gets 10 s to prove itself merely slow. */
const STALL_MS = 15_000;
const CALM_MS = 600_000;

export const CALL_FAULTS = [
  "failed call",
  "lost reply",
  "ambiguous commit",
  "full disk",
  "crash at commit",
  "slow call",
];
export const NODE_FAULTS = ["crash", "freeze", "partition", "outage", "close", "deploy"];

export class World {
  readonly random: Random;
  readonly clock = new VirtualClock(START);
  readonly disk = new Disk();
  readonly commands = new Commands(this);
  readonly programs;
  readonly weather;
  /** What has happened at least once. */
  readonly seen = new Set<string>();
  /** The unique results and payloads that are on disk. */
  readonly stored = new Set<string>();
  /** The user's own database, which all nodes reach. */
  readonly ledger = new Sqlite(":memory:");
  readonly onEffects: ((effect) => void)[] = [];
  onExecution = (_execution) => {};
  nodes: Node[] = [];
  failure?: { checker: string; message: string; runId?: string };
  stormy = true;
  private revision = 0;
  private readonly history = createHash("sha256");
  private lastEventAt = START;

  constructor(seed: number) {
    const random = new Random(seed);
    this.random = random;
    this.programs = makePrograms(random, 8);
    // Each seed has faults of its own, since all of them at once would hide what each does.
    this.weather = {
      nodes: random.int(1, 3),
      latencyMs: random.pick([0, 2, 5, 30]),
      hints: random.pick([0, 0.5, 1]),
      gapMs: random.pick([80, 150, 300]),
      scheduled: random.chance(0.3),
      /** Most starts are of this one, so that nodes meet at its limits. */
      favourite: random.pick(["limited", "held", "rated", "debounced", undefined]),
      /** Commands go to so many of the newest runs. */
      focus: random.pick([1, 3, 100]),
      commands: Object.fromEntries(
        Object.entries(COMMANDS).map(([name, weight]) => [
          name,
          weight * random.pick(name === "start" ? [0.5, 1] : [0, 1, 1, 3]),
        ]),
      ),
      calls: Object.fromEntries(CALL_FAULTS.map((kind) => [kind, random.pick([0, 0, 0.003, 0.03])])),
      nodeFaults: NODE_FAULTS.filter(() => random.chance(0.5)),
    };
    this.weather.calls["crash at commit"] /= 4;
    const checks = [
      checkJournals,
      checkRecords,
      checkEffects,
      checkEvents,
      checkLimits,
      checkOrder,
      checkTransactions,
      checkReplays,
    ];
    this.disk.checkers.push(...checks.map((check) => check(this)), {
      event: ({ id }, { kind, at, op }) => {
        this.lastEventAt = this.clock.now();
        this.history.update(`${id} ${kind} ${at} ${op}`);
      },
    });
  }

  /** Equal for two simulations only if they committed the same events in the same order. */
  get fingerprint(): string {
    return this.history.copy().digest("hex");
  }

  saw(what: string): void {
    this.seen.add(what);
  }

  fail(checker: string, message: string, runId?: string): void {
    this.failure ??= { checker, message: `${message} (at ${this.clock.now() - START} ms)`, runId };
  }

  guarded(checker: string, work) {
    try {
      return work();
    } catch (error) {
      this.fail(checker, error.stack);
    }
  }

  onEffect(effect): void {
    for (const listener of this.onEffects) this.guarded("effects", () => listener(effect));
  }

  fault(kind: string): boolean {
    const strikes = this.stormy && this.random.chance(this.weather.calls[kind]);
    if (strikes) this.saw(`fault ${kind}`);
    return strikes;
  }

  latencyMs(): number {
    return this.random.int(0, this.fault("slow call") ? 700 : this.weather.latencyMs);
  }

  async run(): Promise<void> {
    try {
      await this.storm();
      if (!this.failure) await this.calm();
      for (const checker of this.disk.checkers) if (!this.failure) await checker.end?.();
    } finally {
      for (const node of this.nodes) node.crash();
      this.disk.db.close();
      this.ledger.close();
    }
  }

  /** Replaces the nodes that have gone. */
  private async staff(): Promise<void> {
    this.nodes = this.nodes.filter((node) => !node.crashed);
    const count = (isClient) =>
      this.nodes.filter((node) => !node.closing && node.isClient === isClient).length;
    while (count(false) < this.weather.nodes) await this.boot(this.revision, false);
    if (count(true) === 0) await this.boot(this.random.maybe(0.5, this.revision), true);
  }

  private async boot(revision: number | undefined, isClient: boolean): Promise<void> {
    const node = new Node(this, revision, isClient);
    const scheduled = this.stormy && this.weather.scheduled;
    await node.boot(revision === undefined ? [] : workflowsOf(this, revision, scheduled));
    this.nodes.push(node);
    await this.clock.settle();
  }

  private async storm(): Promise<void> {
    const { random, clock, weather } = this;
    await this.staff();
    while (clock.now() < START + STORM_MS && !this.failure) {
      if (random.chance(0.25)) await this.staff();
      // Commands come in bursts too, so that they meet.
      do this.commands.issue(random.weighted(weather.commands));
      while (random.chance(0.35));
      if (weather.nodeFaults.length > 0 && random.chance(weather.gapMs / 2500))
        this.strike(random.pick(weather.nodeFaults));
      await clock.advance(random.int(0, weather.gapMs * 2));
    }
  }

  private strike(kind: string): void {
    const { random, clock } = this;
    const node = random.pick(this.nodes.filter((one) => !one.crashed && !one.frozen));
    if (!node) return;
    // Now and then it outlasts the patience of callers.
    const ms = kind === "outage" && random.chance(0.15) ? PATIENCE_MS + 2000 : random.int(1, 2.5 * LEASE_MS);
    this.saw(`fault ${kind}`);
    if (kind === "deploy") this.revision = 1 - this.revision;
    if (kind === "crash") node.crash();
    else if (kind === "freeze") node.freeze(ms);
    else if (kind === "partition") node.cutOffUntil = clock.now() + ms;
    else if (kind === "outage") for (const each of this.nodes) each.cutOffUntil = clock.now() + ms;
    else this.close(node, random.pick([0, 50, 1000]));
  }

  private close(node: Node, graceMs: number): void {
    if (!node.closing) node.close(graceMs).catch((error) => this.fail("errors", error.stack));
  }

  private unfinished() {
    return [...this.disk.runs.values()].filter(({ state }) => !state.end);
  }

  private async deploy(revision: number): Promise<void> {
    this.revision = revision;
    this.lastEventAt = this.clock.now();
    for (const node of this.nodes) if (node.revision !== undefined) this.close(node, 1000);
    await this.clock.settle();
    await this.staff();
  }

  /** Nodes stay up unless there is a reason, since a restart would hide a node that has wedged itself. */
  private async calm(): Promise<void> {
    this.stormy = false;
    await this.clock.advance(Math.max(0, ...this.nodes.map((node) => node.cutOffUntil - this.clock.now())));
    this.lastEventAt = this.clock.now();
    await this.staff();
    const mixed = this.nodes.some(({ revision = this.revision }) => revision !== this.revision);
    if (mixed || this.weather.scheduled) await this.deploy(this.revision);
    const needsOtherCode = ({ state }) =>
      state.blocked?.byCode || (this.revision === 0 && state.start.program.endsWith("@2"));
    let deploys = 0;
    while (!this.failure) {
      await this.clock.advance(500);
      const left = this.unfinished();
      const quietMs = this.clock.now() - this.lastEventAt;
      const calls = [...this.commands.open].filter(({ node }) => !node.crashed);
      // Some of what is left over falls due only after a while.
      if (
        left.length + calls.length === 0 &&
        quietMs > 2 * LEASE_MS &&
        (quietMs >= STALL_MS || leftovers(this.disk).length === 0)
      )
        return;
      for (const run of left) this.help(run);
      if (quietMs > 3000 && left.some(needsOtherCode) && deploys++ < 30) await this.deploy(1 - this.revision);
      if (quietMs < STALL_MS && this.clock.now() < START + CALM_MS) continue;
      const stuck = left.find(({ state }) => state.owner) ?? left.at(-1);
      const names = [...left.map(({ id }) => id), ...calls.map(({ name }) => `a call of ${name}`)];
      this.fail("liveness", `With no faults left, these do not end: ${names.join(", ")}.`, stuck?.id);
    }
  }

  /** Gives a run what only someone outside can: never a second event while the first is still to be taken. */
  private help(run): void {
    const { state } = run;
    if (state.paused || state.blocked?.byCode === false) this.commands.issue("resume", run);
    for (const { wait, dueAt } of state.ops.values()) {
      if (!wait || dueAt !== undefined || wait.mode === "lost" || wait.event === NEVER) continue;
      const { event, key } = wait;
      if (state.buffer.some((signal) => signal.event === event)) continue;
      if (key === undefined) this.commands.issue("signal", run.id, { event });
      else if (this.disk.records("parked", topicOf("default", event, key)).length === 0)
        this.commands.issue("publish", { event, key });
    }
  }

  /** The failure, with the journal of the run that it concerns. */
  report(): string {
    const { checker, message, runId } = this.failure;
    const lines = (this.disk.runs.get(runId)?.events ?? []).map(({ seq, at, kind, op = "", ...rest }) => {
      const { name, parent, seed, traceId, project, error, ...shown } = rest;
      return `${seq} +${at - START} ${kind} ${op} ${JSON.stringify({ ...shown, error: error?.message }).slice(0, 150)}`;
    });
    return [`${checker}: ${message}`, JSON.stringify(this.weather), runId, ...lines].join("\n");
  }
}
