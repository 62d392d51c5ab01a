// Features that start and steer runs. features.js says what an entry holds.
import { until } from "../lib/measure.js";
import { CHILDREN, definitionOf, KILOBYTES, longRun, rowsOf, STEPS, STORE, WAITS } from "./reading.js";
import { APPROVER } from "./site.js";
import { range } from "./workflows.js";

const RUNS = [200, "runs"];

const heldRun = (site) => site.waiting("held");
const is = (status) => (run) => run.status === status;
const delivered = ({ outcome }) => outcome === "delivered";

const cancelling = (name, size, given, more) => ({
  name,
  size,
  given,
  api: ({ runs }, { runId }) => runs.cancel(runId),
  check: is("cancelled"),
  ...more,
});

/** So many starts of one workflow, through to their results. */
const manyOf = (name, workflow) => ({
  name,
  size: RUNS,
  linear: true,
  api: async ({ runs }, _, n) =>
    Promise.all(
      (await runs.startMany(range(n).map((input) => ({ workflow, input })))).map(({ runId }) =>
        runs.wait(runId),
      ),
    ),
  check: (outputs, n) => outputs.length === n && outputs.every((output, index) => output === index),
});

export default [
  {
    name: "start",
    size: STORE,
    given: (site) => site.name("order"),
    api: ({ runs }, idempotencyKey) => runs.start({ workflow: "echo", idempotencyKey }),
    tool: (key) => ["start_run", { workflow: "echo", idempotency_key: key }],
    cli: (key) => ["start", "echo", "--key", key],
    check: ({ workflow }) => workflow === "echo",
  },
  {
    name: "start to result, a large input",
    size: KILOBYTES,
    linear: true,
    given: (_, n) => rowsOf(n),
    api: async ({ runs }, input) => ({
      output: await runs.wait((await runs.start({ workflow: "echo", input })).runId),
    }),
    tool: (input) => ["start_run", { workflow: "echo", input, wait_ms: 60_000 }],
    check: ({ output }, n) => output.length === n * 10,
  },
  manyOf("startMany to results", "echo"),
  manyOf("startMany under a concurrency limit", "limited"),
  manyOf("startMany under a rate limit", "rated"),
  {
    name: "startMany, debounced",
    size: RUNS,
    linear: true,
    api: ({ runs }, _, n) => runs.startMany(range(n).map((input) => ({ workflow: "debounced", input }))),
    check: (runs, n) => runs.length === n && new Set(runs.map(({ runId }) => runId)).size === 1,
  },
  {
    name: "signal",
    size: STORE,
    given: heldRun,
    api: ({ runs }, { runId }) => runs.signal(runId, { event: "go", eventId: "first" }),
    tool: ({ runId }) => ["send_event", { run: runId, event: "go" }],
    cli: ({ runId }) => ["runs", "send", runId, "go"],
    check: delivered,
  },
  {
    name: "signal each wait of a wide run",
    size: WAITS,
    linear: true,
    given: (site, n) => site.waiting("wide", n),
    api: ({ runs }, { runId }, n) =>
      Promise.all(range(n).map((part) => runs.signal(runId, { event: `part ${part}` }))),
    check: (answers) => answers.every(delivered),
  },
  {
    name: "signals kept, then taken",
    size: [200, "signals"],
    linear: true,
    given: (site, n) => site.waiting("mailbox", n),
    async library({ runs }, { runId }, n) {
      await Promise.all(range(n).map((payload) => runs.signal(runId, { event: "letter", payload })));
      await runs.signal(runId, { event: "open" });
      return runs.wait(runId);
    },
    check: (taken, n) => taken === n,
  },
  {
    name: "publish",
    size: STORE,
    given: (site) => site.waiting("waiter", site.name("ticket")),
    api: ({ events }, { input: key }) => events.publish({ event: "go", key }),
    check: delivered,
  },
  {
    name: "publish to many waits on one key",
    size: [50, "runs"],
    linear: true,
    given: (site, n) => site.allWaiting(n, () => ({ workflow: "waiter", input: "shared" })),
    library: ({ events }, runs) =>
      Promise.all(runs.map(() => events.publish({ event: "go", key: "shared" }))),
    check: (answers) => answers.every(delivered),
  },
  {
    name: "decide",
    size: STORE,
    async given(site) {
      const { runId } = await site.waiting("sign-off", APPROVER);
      const { approvals } = await site.client.call("get_run_overview", { run: runId });
      return { id: approvals[0].approvalId, person: await site.signIn(APPROVER) };
    },
    library: ({ approvals }, { id }) => approvals.decide(id, { decision: "approved", by: APPROVER }),
    http: (_, { id, person }) => person.approvals.decide(id, { decision: "approved" }),
    check: ({ by }) => by === APPROVER,
  },
  {
    name: "decide each approval of a wide run",
    size: [30, "open approvals"],
    linear: true,
    async given(site, n) {
      const { runs, approvals } = site.engine.project("board");
      await runs.start({ workflow: "board", input: n });
      await until(async () => (await approvals.list({ limit: n })).approvals.length === n);
      return { approvals, open: (await approvals.list({ limit: n })).approvals };
    },
    library: (_, { approvals, open }) =>
      Promise.all(
        open.map(({ approvalId }) => approvals.decide(approvalId, { decision: "approved", by: APPROVER })),
      ),
    check: (answers, n) => answers.length === n,
  },
  {
    name: "pause",
    size: STORE,
    given: heldRun,
    api: ({ runs }, { runId }) => runs.pause(runId),
    check: ({ phase }) => phase === "paused",
  },
  {
    name: "resume",
    size: STORE,
    given: async (site) => site.runs.pause((await heldRun(site)).runId),
    api: ({ runs }, { runId }) => runs.resume(runId),
    check: ({ phase }) => phase !== "paused",
  },
  cancelling("cancel", STORE, heldRun, {
    tool: ({ runId }) => ["cancel_run", { run: runId }],
    cli: ({ runId }) => ["runs", "cancel", runId],
  }),
  cancelling("cancel a tree", CHILDREN, (site, n) => site.waiting("brood", n), { linear: true }),
  {
    name: "cancelMany",
    size: RUNS,
    linear: true,
    async given(site, n) {
      await site.runs.cancelMany({ workflow: "held" });
      await site.allWaiting(n, () => ({ workflow: "held" }));
    },
    api: ({ runs }) => runs.cancelMany({ workflow: "held" }),
    cli: () => ["runs", "cancel", "--workflow", "held"],
    check: ({ count }, n) => count === n,
  },
  {
    name: "retry a long run",
    size: STEPS,
    linear: true,
    given: longRun,
    api: ({ runs }, { runId }) => runs.retry(runId),
    tool: ({ runId }) => ["retry_run", { run: runId }],
    check: ({ generation }) => generation > 0,
  },
  {
    name: "retryMany",
    size: RUNS,
    linear: true,
    given: (site, n) => site.kept("broken", () => site.allEnded(n, () => ({ workflow: "broken" }))),
    api: ({ runs }) => runs.retryMany({ workflow: "broken" }),
    check: ({ count }, n) => count === n,
  },
  {
    name: "fork a long run",
    size: STEPS,
    linear: true,
    given: longRun,
    api: ({ runs }, { runId }) => runs.fork(runId),
    check: ({ workflow, generation }) => workflow === "long" && generation === 0,
  },
  {
    name: "definitions.put",
    size: [50, "steps"],
    linear: true,
    given: (site, n) => ({ id: "edited", body: definitionOf(n, site.name("edit")) }),
    api: ({ definitions }, definition) => definitions.put(definition),
    check: ({ version }) => version > 0,
  },
];
