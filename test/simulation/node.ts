// One process: a real engine whose clock and database connection the simulator can break.
import { createEngine, type Engine } from "../../src/create-engine.ts";
import type { Clock } from "../../src/engine/runtime.ts";
import { full, unavailable } from "../../src/store/errors.ts";
import { Calls } from "../../src/store/sqlite/calls.ts";
import type { World } from "./world.ts";

export const LEASE_MS = 1500;

class Connection extends Calls {
  readonly label = "simulated";
  hint?: () => void;
  private readonly node: Node;
  private stopBeating?: () => void;

  constructor(node: Node) {
    super();
    this.node = node;
  }

  protected call(method, argument) {
    const { node } = this;
    const { world } = node;
    if (!node.engine) return Promise.resolve(this.execute(method, argument));
    return new Promise((resolve, reject) => {
      if (node.crashed) return;
      const reply = (settle) => node.clock.after(world.latencyMs(), settle);
      const fail = (error) => reply(() => reject(error));
      // A request that has left lands even if its sender dies meanwhile.
      world.clock.after(world.latencyMs(), () => {
        const commit = method === "commit";
        if (node.cutOff || world.fault("failed call")) return fail(unavailable(this.label, "no answer"));
        if (commit && world.fault("full disk")) return fail(full(this.label));
        const result = this.execute(method, argument);
        if (world.fault(commit ? "ambiguous commit" : "lost reply")) fail(unavailable(this.label, "cut off"));
        else if (commit && world.fault("crash at commit")) node.crash();
        else reply(() => resolve(result));
      });
    });
  }

  private execute(method, argument) {
    const { world, id } = this.node;
    if (method !== "commit") return world.disk.tables[method](argument);
    for (const other of world.nodes) {
      if (other !== this.node && world.random.chance(world.weather.hints))
        other.clock.after(1 + world.latencyMs(), () => other.connection.hint?.());
    }
    const landed = world.guarded("journal", () => world.disk.commit(argument, id)) ?? [];
    if (landed.includes(false)) world.saw("conflict");
    return landed;
  }

  async keepAlive({ space, key, value, leaseMs, everyMs }) {
    const { node } = this;
    const { clock, disk } = node.world;
    const beat = () => {
      if (node.crashed) return;
      if (!node.cutOff && !node.frozen)
        disk.tables.commit([{ token: key, records: [{ space, key, value, dueAt: clock.now() + leaseMs }] }]);
      this.stopBeating = clock.after(everyMs, beat);
    };
    beat();
  }

  onChange(listener) {
    this.hint = listener;
  }

  async close() {
    this.stopBeating?.();
  }
}

export class Node {
  readonly world: World;
  /** Which code it runs, if it holds any. */
  readonly revision: number | undefined;
  /** Like the command line, it drives no runs but those that it starts. */
  readonly isClient: boolean;
  readonly connection = new Connection(this);
  readonly maxSteps: number;
  engine: Engine;
  crashed = false;
  closing = false;
  cutOffUntil = 0;
  private frozenUntil = 0;

  /** Nothing of a dead process runs, and a frozen one does it all when it thaws. */
  readonly clock: Clock = {
    now: () => this.world.clock.now(),
    soon: (callback) => this.world.clock.soon(() => this.crashed || callback()),
    after: (ms, callback) => {
      const { clock } = this.world;
      const fire = () => {
        if (this.frozen) cancel = clock.after(this.frozenUntil - clock.now(), fire);
        else if (!this.crashed) this.world.guarded("errors", callback);
      };
      let cancel = clock.after(ms, fire);
      return () => cancel();
    },
  };

  constructor(world: World, revision: number | undefined, isClient: boolean) {
    this.isClient = isClient;
    this.world = world;
    this.revision = revision;
    this.maxSteps = world.random.pick([2, 4, 1000, 1000]);
  }

  get id(): string {
    return this.engine?.core.id;
  }

  get frozen(): boolean {
    return this.frozenUntil > this.clock.now();
  }

  get cutOff(): boolean {
    return this.cutOffUntil > this.clock.now();
  }

  /** Takes no virtual time, since it loads a module, which takes real time. */
  async boot(workflows): Promise<void> {
    const { world } = this;
    this.engine = await createEngine({
      db: this.connection,
      clock: this.clock,
      randomHex: world.random.hex,
      workflows,
      drive: this.isClient ? "started" : "all",
      lease: LEASE_MS,
      maxConcurrentSteps: this.maxSteps,
      maxCachedRuns: world.random.pick([0, 2, 1000]),
      onError: (error) =>
        /^(store_|run_blocked$)/.test(error?.code) || world.fail("errors", error?.stack ?? error),
    });
  }

  crash(): void {
    this.crashed = true;
  }

  freeze(ms: number): void {
    this.frozenUntil = Math.max(this.frozenUntil, this.clock.now() + ms);
  }

  async close(graceMs: number): Promise<void> {
    this.closing = true;
    await this.engine.close({ grace: graceMs });
    this.crash();
  }
}
