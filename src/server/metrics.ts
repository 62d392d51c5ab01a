// What /metrics shows. It needs no credential, so no label holds anything that a user named.
import { Counter, collectDefaultMetrics, Gauge, Histogram, Registry } from "prom-client";
import type { Core } from "../engine/core.ts";
import type { Holds } from "./holds.ts";

export class Metrics {
  readonly registry: Registry = new Registry();
  private readonly calls: Counter<"operation" | "outcome">;
  private readonly seconds: Histogram<"operation">;

  constructor(core: Core, holds: Holds) {
    const registers = [this.registry];
    this.calls = new Counter({
      name: "stepwell_calls_total",
      help: "Calls answered, by operation and by outcome: ok, or an error's code.",
      labelNames: ["operation", "outcome"],
      registers,
    });
    this.seconds = new Histogram({
      name: "stepwell_call_duration_seconds",
      help: "How long calls took, with any wait that they asked for.",
      labelNames: ["operation"],
      buckets: [0.001, 0.005, 0.025, 0.1, 0.5, 2.5, 10, 60],
      registers,
    });
    const gauge = (name: string, help: string, read: () => number) =>
      new Gauge({
        name,
        help,
        registers,
        collect() {
          this.set(read());
        },
      });
    gauge("stepwell_open_streams", "Streams, waits and long polls that are open.", () => holds.size);
    gauge("stepwell_runs_working", "Runs that this node is working on.", () => core.working);
    gauge("stepwell_backlogged", "1 while more runs are ready than this node has room for.", () =>
      Number(core.chores.ready.backlogged),
    );
    gauge("stepwell_store_up", "0 while the database cannot be reached.", () => Number(!core.outage.current));
  }

  /** For a process of our own: these keep timers that would outlive a handler in someone else's. */
  addProcess(): void {
    collectDefaultMetrics({ register: this.registry });
  }

  answered(operation: string, outcome: string, ms: number): void {
    this.calls.inc({ operation, outcome });
    this.seconds.observe({ operation }, ms / 1000);
  }
}
