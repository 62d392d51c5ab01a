// Starts by a process that knows a workflow only by what another node recorded.
import { describe, expect, it } from "vitest";
import { z } from "zod";
import { inputCheckOf } from "#built/code/input-check.js";
import { validate } from "#built/values/schema.js";
import { skippingClock } from "../support/engine.ts";
import { sqlite, stores } from "../support/stores.ts";
import { deploy, flow, refusal } from "./app.ts";

const echo = (more) => flow((_, input) => input, more);

it.each([
  ["a coerced number", z.coerce.number().min(1).optional(), "12"],
  ["a coerced date", z.coerce.date(), "2027-01-02"],
  ["a date", z.date(), new Date(0)],
  ["a set", z.set(z.string()), new Set(["a"])],
  ["a trimmed address", z.string().trim().pipe(z.email()), " kim@example.test "],
  ["text that is trimmed to fit", z.string().trim().max(2).nullable(), " ab "],
  ["a preprocessed list", z.preprocess((text) => text.split(","), z.array(z.string())), "a,b"],
  ["a fallback", z.number().catch(0), "none"],
  ["a pattern with a flag", z.string().regex(/^abc$/i), "ABC"],
  ["an address in another script", z.url(), "https://例え.test/道"],
])("lets %s through, and still checks the fields beside it", async (_, part, value) => {
  const real = z.object({ value: part, count: z.number() });
  const { schema } = JSON.parse(JSON.stringify(inputCheckOf(real)));
  expect(real.safeParse({ value, count: 1 }).success).toBe(true);
  await validate(schema, { value, count: 1 }, "It");
  await expect(validate(schema, { value, count: "1" }, "It")).rejects.toThrow(/count: must be number/);
});

it("starts with coerced or absent input while no node is up, and refuses bad input at once", async () => {
  const fields = z.object({ cents: z.coerce.number(), on: z.coerce.date(), by: z.email() });
  const app = await deploy(sqlite, echo({ input: fields.optional() }));
  await app.restart([]);
  const given = { cents: "90", on: "2027-01-02", by: "kim@example.test" };
  const runs = [await app.start(given), await app.start()];
  await expect(app.start({ ...given, by: "kim" })).rejects.toEqual(
    refusal("invalid_input", /by: must match format "email"$/),
  );
  await app.restart();
  expect(await Promise.all(runs.map((run) => run.result()))).toEqual([fields.parse(given), undefined]);
});

describe.each(stores)("a debounced start without the code, on $name", (store) => {
  const debounced = echo({
    input: z.object({ shop: z.string().refine((shop) => shop !== "closed", "is closed"), n: z.number() }),
    debounce: { period: "1h", key: ({ shop }) => shop },
  });

  it("joins the run of its key, whoever started that, and is checked by the real schema", async () => {
    const clock = skippingClock();
    const app = await deploy(store, debounced, { clock });
    const { runs } = await app.join([]);
    const start = (shop, n) => runs.start({ workflow: "flow", input: { shop, n } });
    const tea = await app.start({ shop: "tea", n: 1 });
    expect((await start("tea", 2)).runId).toBe(tea.id);
    expect((await start("milk", 3)).runId).not.toBe(tea.id);
    await expect(start("closed", 4)).rejects.toEqual(refusal("invalid_input", /shop: is closed/));
    clock.skip(3_600_000);
    expect(await tea.result()).toEqual({ shop: "tea", n: 2 });
  });

  it("is refused while no node holds the code", async () => {
    const app = await deploy(store, debounced);
    await app.restart([]);
    await expect(app.start({ shop: "tea", n: 1 })).rejects.toEqual(refusal("unserved_workflow", /Start one/));
    expect((await app.runs.list()).runs).toEqual([]);
  });
});
