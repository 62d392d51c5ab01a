// Judges a soak from the tables and from the lines that step bodies wrote. It shares no code with the engine.
import { createReadStream } from "node:fs";
import { createInterface } from "node:readline";
import { query } from "../../scripts/postgres.js";

const PAGE = 2000;

async function readEffects(file) {
  const byRun = new Map();
  for await (const line of createInterface({ input: createReadStream(file) })) {
    const [runId, name, attempt, mark, saw] = JSON.parse(line);
    byRun.set(runId, [...(byRun.get(runId) ?? []), { name, attempt, mark, saw }]);
  }
  return byRun;
}

/** A chunk is a token, its first number and time, and then for each event a time from there and a body. */
function eventsIn(text) {
  const [, seq, at, ...parts] = JSON.parse(text);
  return Array.from({ length: parts.length / 2 }, (_, n) => ({
    ...parts[2 * n + 1],
    seq: seq + n,
    at: at + parts[2 * n],
  }));
}

async function* readRuns(url) {
  for (let after = ""; after !== undefined; ) {
    const rows = await query(
      url,
      `select run_id, workflow, standing, owner,
         (select json_agg(json_build_array(seq, text) order by seq)
          from stepwell.journal j where j.run_id = r.run_id) as chunks
       from stepwell.runs r where run_id > $1 order by run_id limit ${PAGE}`,
      [after],
    );
    for (const row of rows) yield { ...row, chunks: row.chunks.map(([seq, text]) => [seq, eventsIn(text)]) };
    after = rows.at(-1)?.run_id;
  }
}

/** What is wrong with one run. `effects` are its bodies' lines. */
export function* faultsOf({ workflow, standing, owner, chunks }, effects = []) {
  const events = chunks.flatMap(([, some]) => some);
  const ofKind = (kind, name) =>
    events.filter((event) => event.kind === kind && (!name || event.name === name));
  const outputOf = (name) => JSON.parse(ofKind("step.completed", name)[0]?.output ?? "null");
  if (standing !== "succeeded" || owner !== null) yield `is ${standing}, owned by ${owner}`;
  if (events.some(({ seq }, index) => seq !== index) || chunks.some(([seq, [first]]) => first.seq !== seq))
    yield "has a gap";

  for (const name of new Set([...ofKind("step.started"), ...effects].map(({ name }) => name))) {
    const [starts, ends] = [ofKind("step.started", name), ofKind("step.completed", name)];
    const bodies = effects.filter((effect) => effect.name === name);
    if (ends.length > 1 || starts.some(({ seq }) => seq > ends[0]?.seq))
      yield `repeated the finished step ${name}`;
    if (new Set(bodies.map(({ attempt }) => attempt)).size < bodies.length)
      yield `ran one attempt of ${name} twice`;
    if (bodies.some(({ attempt }) => !starts.some((start) => start.attempt === attempt)))
      yield `ran ${name} with no record`;
    if (name === "once" && bodies.length > 1) yield "started an at-most-once step twice";
    if (name !== "once" && ends.length === 0) yield `never finished ${name}`;
    if (name === "book" || ends.length === 0) continue;
    if (bodies.find(({ attempt }) => attempt === starts.at(-1).attempt)?.mark !== outputOf(name))
      yield `kept a result of ${name} that its last attempt did not give`;
    if (name !== "first" && bodies.some(({ saw }) => saw !== outputOf("first")))
      yield `gave ${name} a result that the journal does not hold`;
  }

  const input = JSON.parse(events[0].input);
  const output = JSON.parse(events.at(-1).output || "null");
  if (output?.value !== input || output?.last !== outputOf("last"))
    yield `gave ${JSON.stringify(output)} for ${input}`;
  if (workflow === "timer" && !(ofKind("sleep.completed")[0]?.at >= ofKind("sleep.started")[0]?.dueAt))
    yield "woke early";
}

/** `acknowledged` maps the id of each run whose start was answered to its input. Gives the faults and some counts. */
export async function check(url, effectsFile, acknowledged) {
  const effects = await readEffects(effectsFile);
  const faults = [];
  const missing = new Set(acknowledged.keys());
  const inputs = { parent: [], child: [], books: [] };
  const counts = { runs: 0, events: 0, repeatedAttempts: 0, takeovers: 0 };
  for await (const run of readRuns(url)) {
    const events = run.chunks.flatMap(([, some]) => some);
    const input = JSON.parse(events[0].input);
    for (const fault of faultsOf(run, effects.get(run.run_id)))
      faults.push(`${run.run_id} of ${run.workflow} ${fault}`);
    if (run.workflow !== "child" && acknowledged.get(run.run_id) !== input)
      faults.push(`${run.run_id} was never asked for`);
    missing.delete(run.run_id);
    effects.delete(run.run_id);
    inputs[run.workflow]?.push(input);
    counts.runs++;
    counts.events += events.length;
    counts.repeatedAttempts += events.filter(
      ({ kind, attempt }) => kind === "step.started" && attempt > 1,
    ).length;
    counts.takeovers += events.filter(({ kind, crashed }) => kind === "run.released" && crashed).length;
  }
  for (const runId of [...missing, ...effects.keys()]) faults.push(`${runId} is lost`);
  const same = (a, b) => String(a.sort()) === String(b.sort());
  const booked = (await query(url, "select n from books")).map(({ n }) => n);
  if (!same(inputs.parent, inputs.child)) faults.push("parents and children are not one to one");
  if (!same(inputs.books, booked)) faults.push("transaction steps did not each write once");
  const leftovers =
    "select space, count(*) from stepwell.records where space ~ '^(ready:|(timer|waiter|slot|queue)$)' group by 1";
  for (const { space, count } of await query(url, leftovers))
    faults.push(`${count} records are left in ${space}`);
  return { faults, counts };
}
