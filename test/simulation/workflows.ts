// Real workflows that interpret the random programs, and tell the world what their code saw and their steps did.
import { Context } from "../../src/code/context.ts";
import { AttemptContext } from "../../src/code/step-context.ts";
import { defineWorkflow, NonRetryableError, RetryAfterError } from "../../src/index.ts";
import { NEVER } from "./programs.ts";
import type { World } from "./world.ts";

export const LIMITS = {
  perKey: 1,
  limited: 2,
  held: 2,
  rated: 2,
  rate: 2,
  ratePeriodMs: 700,
  debounceMs: 300,
};
export const TICK_MS = 3000;

const key = (input) => input.key;
const TERMS = {
  plain: {},
  capped: { limits: { maxSteps: 4 } },
  limited: { concurrency: [{ limit: LIMITS.perKey, key }, { limit: LIMITS.limited }] },
  held: { concurrency: { limit: LIMITS.held, hold: true } },
  rated: { concurrency: LIMITS.rated, rateLimit: { limit: LIMITS.rate, period: LIMITS.ratePeriodMs } },
  debounced: { debounce: { period: LIMITS.debounceMs, key, maxDelay: 1000 } },
};
export const STARTABLE = Object.keys(TERMS);

/** One execution of a run's function. */
class Interpreter {
  /** What the code has observed outside steps, in order. A replay must observe the same. */
  readonly trace: string[] = [];

  constructor(world: World, revision: number, wf, input, unlisted) {
    const { core, state } = Context.executionOf(wf).host;
    const { id: runId, segment, generation } = state;
    Object.assign(this, { world, revision, wf, input, unlisted, runId, segment, generation });
    this.node = world.nodes.find((node) => node.engine.core === core);
    world.onExecution(this);
  }

  async run() {
    const { wf, input } = this;
    if (input.program === undefined) return wf.waitForEvent(NEVER, { type: NEVER });
    const { body, ending } = this.world.programs[input.program];
    await this.block(body, "", false);
    if (ending === "continue" && !input.continued) return wf.continueAsNew({ ...input, continued: true });
    if (ending === "stop") return wf.stop("enough");
    if (ending === "throw") throw new Error("the end");
    return [...this.trace];
  }

  async block(statements, place: string, nested: boolean) {
    for (const statement of statements) {
      const label = place + statement.label;
      const see = (what) => nested || this.trace.push(`${label} = ${what} at ${+this.wf.now()}`);
      if (statement.change === "patched" && this.revision === 1 && this.wf.patched(label))
        await this.wf.sleep(`patch ${label}`, 1);
      try {
        see(JSON.stringify(await this[statement.kind](statement, label, nested))?.slice(0, 100));
      } catch (error) {
        see(`${error.name}: ${error.message}`);
        if (!statement.caught) throw error;
      }
    }
  }

  /** A step's body: takes a while, and gives a result that no other attempt gives. */
  async body(context, label: string, statement, work?) {
    const { world, node } = this;
    const { random } = world;
    const { op } = AttemptContext.attemptOf(context).plan.step;
    const effect = {
      ...{ execution: this, label, op, context, statement },
      token: `result-${random.hex(10)}`,
    };
    world.onEffect(effect);
    try {
      if (work) await work();
      for (let part = 0; part < (statement.streams ? 2 : 1); part++) {
        if (statement.streams) await context.stream(`${effect.token}/${part}`);
        await new Promise((resolve, reject) => {
          if (statement.heedsSignal) context.signal.throwIfAborted();
          if (statement.hangs) world.saw("hanging step");
          else if (random.chance(0.3)) resolve(undefined);
          else node.clock.after(random.ms() / 2, resolve);
          if (statement.heedsSignal)
            context.signal.addEventListener("abort", () => reject(context.signal.reason));
        });
      }
      if (!random.chance(statement.failing ?? 0.1)) return effect.token + " ".repeat(statement.padding ?? 0);
      const message = `failure-${random.hex(6)}`;
      throw random.pick([
        Error(message),
        Error(message),
        new NonRetryableError(message),
        new RetryAfterError(message, 30),
      ]);
    } finally {
      effect.done = true;
    }
  }

  step(statement, label, nested) {
    const renamed = statement.change === "renamed" && this.revision === 1;
    const rollback = (context) => this.body(context, `undo ${label}`, {});
    const undo = { rollback, rollbackConfig: { retries: { limit: 1, delay: 10 } } };
    return this.wf.do(
      renamed ? `renamed ${label}` : (statement.name ?? label),
      statement.config,
      (context) => this.body(context, label, statement),
      statement.rollback && !nested ? undo : undefined,
    );
  }

  book({ config, failing }, label) {
    const { ledger, random } = this.world;
    return this.wf.transaction(label, ledger, config, (tx, { idempotencyKey, attempt }) => {
      const [token, fails] = [`entry-${random.hex(10)}`, random.chance(failing)];
      tx.prepare("insert into entries values (?, ?, ?, ?)").run(idempotencyKey, token, attempt, +fails);
      if (fails) throw new Error(`failure-${random.hex(6)}`);
      // Between the user's commit and the engine's.
      if (this.world.stormy && random.chance(0.15)) queueMicrotask(() => this.node.crash());
      return token;
    });
  }

  nest(statement, label) {
    const inside = () => this.block(statement.body, `${label}.`, true);
    return this.wf.do(label, statement.config, (context) => this.body(context, label, statement, inside));
  }

  sleep({ ms }, label) {
    return this.wf.sleep(label, ms);
  }

  async wait({ type, key, timeout }, label) {
    return (await this.wf.waitForEvent(label, { type, key, timeout })).payload;
  }

  async waitRace({ type, key, ms, plain }, label) {
    const { wf } = this;
    const event = () => wf.waitForEvent(label, { type, key });
    const timer = () => wf.sleep(label, ms);
    const won = plain ? await Promise.race([event(), timer()]) : (await wf.race({ event, timer })).value;
    return won?.payload ?? "lost";
  }

  async child({ workflow, program, options }, label) {
    const input = { program, key: this.input.key };
    return (await this.wf.child(label, workflow === "unlisted" ? this.unlisted : workflow, input, options))
      .length;
  }

  abandonChild({ ms }, label) {
    return this.wf.race({
      child: () => this.wf.child(label, "plain", {}),
      timer: () => this.wf.sleep(label, ms),
    });
  }

  abandonStep({ ms }, label) {
    const hang = (context) => this.body(context, label, { heedsSignal: true, hangs: true });
    return this.wf.race({ step: () => this.wf.do(label, hang), timer: () => this.wf.sleep(label, ms) });
  }

  draw(_, label) {
    this.wf.log(label);
    this.wf.progress(label);
    return this.wf.random();
  }

  throw(_, label) {
    throw new Error(label);
  }

  parallel({ items, body, concurrency, timeout }, label, nested) {
    const each = (index) => this.block(body, `${label}[${index}].`, nested);
    return this.wf.parallel(Array(items).keys(), each, { concurrency, timeout });
  }

  branches({ branches }, label, nested) {
    return branches.map((body, index) => () => this.block(body, `${label}.`, nested).then(() => index));
  }

  race(statement, ...rest) {
    return this.wf.race({ ...this.branches(statement, ...rest) }, { timeout: statement.timeout });
  }

  all(...args) {
    return Promise.all(this.branches(...args).map((run) => run()));
  }

  promiseRace(...args) {
    return Promise.race(this.branches(...args).map((run) => run()));
  }
}

/** The workflows of one revision of the code. Revision 1 renames steps, patches others in, and adds a version. */
export function workflowsOf(world: World, revision: number, scheduled: boolean) {
  const define = (name, terms, itsRevision = revision, version = 1) =>
    defineWorkflow({
      meta: { name, version },
      ...terms,
      run: (wf, input) => new Interpreter(world, itsRevision, wf, input, unlisted).run(),
    });
  // No node registers this one, so it runs wherever its parent can.
  const unlisted = define("unlisted", {}, 0);
  const input = { program: 0, key: "cron" };
  const schedules = [{ name: "tick", cron: `*/${TICK_MS / 1000} * * * * *`, missed: "all", input }];
  return [
    ...Object.entries(TERMS).map(([name, terms]) => define(name, terms)),
    ...(revision === 1 ? [define("limited", TERMS.limited, 0, 2)] : []),
    define("cron", scheduled ? { schedules } : {}),
  ];
}
