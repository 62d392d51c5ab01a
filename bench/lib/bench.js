// What a suite is given: stores, processes, and the figures of this run.
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createDatabase, findPostgres, query, startPostgres } from "../../scripts/postgres.js";
import { CONTENDERS, PEERS, STEPWELLS, WORKLOADS } from "./names.js";
import { offlineWrapper, preparePeers } from "./peers.js";
import { startProcess } from "./process.js";
import { note, timesBetter } from "./report.js";

const WORKLOADS_URL = new URL("workloads.js", import.meta.url);

export class Bench {
  /** Why some contenders were left out. */
  skipped = new Set();
  failures = [];

  #options;
  #folders = [];
  #processes = [];
  #cluster;
  #prepared = new Map();
  #figures = new Map();

  constructor(options) {
    this.#options = options;
    this.quick = options.quick;
    this.workloads = options.workloads;
    this.rows = options.rows;
    this.plan = {
      rounds: options.rounds,
      ...this.size(
        { warmUpMs: 3000, roundMs: 2000, calls: 100, steps: 1000 },
        { warmUpMs: 100, roundMs: 200, calls: 10, steps: 50 },
      ),
    };
    process.on("exit", () => this.#removeFolders());
  }

  size(full, quick) {
    return this.quick ? quick : full;
  }

  wants(contender) {
    if (!this.#options.contenders.includes(contender)) return false;
    const { store, isPeer, callsOut } = CONTENDERS[contender];
    if (store === "postgres" && !findPostgres()) {
      this.skipped.add("Everything on Postgres, because initdb was not found. Install Postgres.");
      return false;
    }
    return Boolean((!isPeer || this.#need(preparePeers)) && (!callsOut || this.#need(offlineWrapper)));
  }

  /** The kinds of Stepwell to measure. */
  stepwells() {
    return STEPWELLS.filter((contender) => this.wants(contender));
  }

  folder() {
    const folder = mkdtempSync(join(tmpdir(), "stepwell-bench-"));
    this.#folders.push(folder);
    return folder;
  }

  sqlite() {
    return join(this.folder(), "bench.db");
  }

  async postgres() {
    this.#cluster ??= await startPostgres();
    return createDatabase(this.#cluster.url);
  }

  /** A new, empty store of the contender's kind. */
  async store(contender) {
    return this[CONTENDERS[contender].store]();
  }

  process(moduleUrl, command = [process.execPath]) {
    const profile = this.#options.cpuProfile ? ["--cpu-prof"] : [];
    const started = startProcess(moduleUrl, [...command, ...profile]);
    this.#processes.push(started);
    return started;
  }

  async isolated(moduleUrl, name, argument) {
    const started = this.process(moduleUrl);
    return started.call(name, argument).finally(started.stop);
  }

  /**
   * Opens a contender in a process of its own, on a new store unless `options.db` names one.
   * `call` reaches the exports of workloads.js; `close` ends it gracefully.
   */
  async open(contender, { wrapper = [], ...options } = {}) {
    const { module, isPeer, callsOut } = CONTENDERS[contender];
    const db = options.db ?? (await this.store(contender));
    const node = isPeer ? this.#need(preparePeers) : process.execPath;
    const offline = callsOut ? this.#need(offlineWrapper) : [];
    const started = this.process(WORKLOADS_URL, [...wrapper, ...offline, node]);
    await started.call("open", { ...options, module, db });
    return { ...started, close: () => started.call("close").finally(started.stop) };
  }

  /** The contender's samples by workload, each measured once in a run. Those that failed are missing. */
  async figures(contender, workloads) {
    if (!this.wants(contender)) return {};
    const known = this.#figures.get(contender) ?? {};
    this.#figures.set(contender, known);
    const missing = workloads.filter((workload) => !(workload in known));
    if (missing.length === 0) return known;

    for (const workload of missing) known[workload] = undefined;
    note(`  ${contender}: ${missing.join(", ")}`);
    const firstProcess = this.#processes.length;
    await this.attempt(contender, async () => {
      const { isPeer, store } = CONTENDERS[contender];
      const db = await this.store(contender);
      const opened = await this.open(contender, { db });
      await opened.call("warmUp", this.plan);
      // Plans made on empty tables would slow a peer until autovacuum came by.
      if (isPeer && store === "postgres") await query(db, "VACUUM ANALYZE");
      for (const workload of missing) {
        known[workload] = await opened.call(workload, { ...this.plan, warmUpMs: 0 });
        if (workload === "A") known.memory = await opened.call("peakMemoryMb");
      }
      await opened.close();
    });
    // One that failed must not keep working while the next is measured.
    await this.#stopProcesses(firstProcess);
    return known;
  }

  /** What a row's `versus` takes. It has no samples when the contender was not measured. */
  async peer(workload, contender) {
    const measured = [];
    for (const name of contender ? [contender] : PEERS) {
      const samples = (await this.figures(name, [workload]))[workload];
      if (samples) measured.push({ name, samples });
    }
    const { unit } = WORKLOADS[workload];
    const [best] = measured.sort((a, b) => timesBetter(unit, b.samples, a.samples) - 1);
    return best ?? { name: contender ?? "peers" };
  }

  /** Records a failure and carries on, so that one fault does not cost the other figures. */
  async attempt(what, work) {
    try {
      await work();
    } catch (error) {
      note(error);
      this.failures.push(`${what}: ${error.message}`);
    }
  }

  async cleanUp() {
    await this.#stopProcesses(0);
    await this.#cluster?.stop();
    this.#cluster = undefined;
    this.#removeFolders();
  }

  async #stopProcesses(first) {
    await Promise.allSettled(this.#processes.splice(first).map((started) => started.stop()));
  }

  #removeFolders() {
    for (const folder of this.#folders.splice(0))
      rmSync(folder, { recursive: true, force: true, maxRetries: 10 });
  }

  /** The result of `prepare`, which is called once. Undefined if it threw, which is reported as a skip. */
  #need(prepare) {
    if (!this.#prepared.has(prepare)) {
      try {
        this.#prepared.set(prepare, prepare());
      } catch (error) {
        this.#prepared.set(prepare, undefined);
        this.skipped.add(error.message);
      }
    }
    return this.#prepared.get(prepare);
  }
}
