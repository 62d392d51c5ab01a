// Random sound definitions, and a plain reading of them to compare runs with.
import fc from "fast-check";

const { list } = fc.letrec((tie) => ({
  list: fc.array(tie("step"), { minLength: 1, maxLength: 3 }),
  step: fc.record({
    shape: fc.oneof(
      { maxDepth: 2, depthIdentifier: "step" },
      fc.record({ kind: fc.constant("task"), fails: fc.integer({ min: 0, max: 4 }).map((n) => n === 0) }),
      fc.record({
        kind: fc.constant("parallel"),
        lists: fc.array(tie("list"), { minLength: 1, maxLength: 2 }),
      }),
      fc.record({
        kind: fc.constantFrom("foreach", "loop"),
        list: tie("list"),
        count: fc.integer({ min: 1, max: 3 }),
      }),
    ),
    skipped: fc.integer({ min: 0, max: 6 }).map((n) => n === 0),
    pick: fc.nat(20),
  }),
}));

/** Each task's input names its place and the output of a step that it may read, so any slip shows in the result. */
function build(shapes) {
  let ids = 0;
  const steps = (items, visible, where) =>
    items.map(({ shape, skipped, pick }) => {
      const id = `s${ids++}`;
      const step = { id, kind: shape.kind, ...(skipped && { when: { path: "input", op: "exists" } }) };
      if (shape.kind === "task") {
        const read = visible[pick % visible.length];
        const input = { at: `${id}${where}`, read: read ? `\${steps.${read}.output}` : null };
        Object.assign(step, {
          type: shape.fails ? "fail" : "hash",
          input,
          on_error: shape.fails ? "continue" : "fail_run",
        });
      } else if (shape.kind === "parallel") {
        const seen = shape.lists.map(() => [...visible]);
        step.branches = Object.fromEntries(
          shape.lists.map((each, n) => [`b${n}`, steps(each, seen[n], where)]),
        );
        visible.push(...seen.flat());
      } else if (shape.kind === "foreach") {
        const over = ["x", "y", "z"].slice(0, shape.count);
        Object.assign(step, {
          over,
          concurrency: 1 + (pick % 3),
          body: steps(shape.list, [...visible], `${where} \${item}`),
        });
      } else {
        Object.assign(step, {
          max_iterations: shape.count,
          body: steps(shape.list, visible, `${where} \${iter.index}`),
        });
      }
      visible.push(id);
      return step;
    });
  const body = steps(shapes, [], "");
  return { steps: body, output: body.map(({ id }) => `\${steps.${id}.output}`) };
}

export const definitions = list.map(build);

export function hash(input) {
  return [...JSON.stringify(input)].reduce((sum, char) => (sum * 31 + char.charCodeAt(0)) % 1_000_003, 7);
}

/** The output of a generated definition, and the id of each task that it runs. */
export function evaluate(definition) {
  const tasks = [];
  const forget = (value, outputs) => {
    if (value?.id) outputs[value.id] = null;
    if (Object(value) === value) for (const inner of Object.values(value)) forget(inner, outputs);
  };
  const run = (steps, prefix, outputs, places) => {
    let last = null;
    for (const step of steps) {
      const address = prefix + step.id;
      const inner = (list, part, more = []) =>
        run(list, `${address}/${part}/`, outputs, [...places, ...more]);
      if (step.when) {
        forget(step, outputs);
        continue;
      }
      if (step.kind === "task") {
        tasks.push(address);
        const latest = (name) => places.findLast(([kind]) => kind === name)[1];
        const at = step.input.at.replace(/\$\{(\w+)[^}]*\}/g, (_, name) => latest(name));
        last =
          step.type === "fail" ? null : hash({ at, read: outputs[/s\d+/.exec(step.input.read)] ?? null });
      } else if (step.kind === "parallel") {
        last = Object.fromEntries(
          Object.entries(step.branches).map(([name, list]) => [name, inner(list, name)]),
        );
      } else if (step.kind === "foreach") {
        last = step.over.map((item, index) => inner(step.body, index, [["item", item]]));
      } else {
        last = Array.from({ length: step.max_iterations }, (_, pass) =>
          inner(step.body, pass, [["iter", pass]]),
        );
      }
      outputs[step.id] = last;
    }
    return last;
  };
  const outputs = {};
  run(definition.steps, "", outputs, []);
  return { output: definition.steps.map(({ id }) => outputs[id]), tasks: tasks.sort() };
}
