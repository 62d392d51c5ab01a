// A user's file. It is both run and type-checked against the installed package.
import { createEngine, defineWorkflow, type Engine, type Wf } from "stepwell";
import Type from "typebox";
import { z } from "zod";

type Same<A, B> = (<T>() => T extends A ? 1 : 2) extends <T>() => T extends B ? 1 : 2 ? true : false;

/** Compiles only for a value of exactly this type, so `any` does not pass. */
function exactly<Expected>() {
  return <Actual>(_value: Actual, ..._proof: Same<Actual, Expected> extends true ? [] : [never]) => {};
}

const invoice = defineWorkflow({
  meta: { name: "invoice" },
  input: z.object({ prices: z.array(z.number()), currency: z.string().default("EUR") }),
  async run(wf, input) {
    exactly<{ prices: number[]; currency: string }>()(input);
    if (input.prices.length === 0) return wf.stop("nothing to bill");
    const total = await wf.do("add", async () => input.prices.reduce((sum, price) => sum + price));
    return { total, currency: input.currency };
  },
});
export default invoice;

export async function main() {
  const engine = await createEngine({ db: "app.db", workflows: [invoice] });
  const { runId } = await engine.runs.start({ workflow: invoice, input: { prices: [1, 2, 3] } });
  const output = await engine.runs.wait(runId);
  exactly<{ total: number; currency: string }>()(output);
  await engine.close();
  return output;
}

export async function typesOnly({ runs }: Engine, wf: Wf) {
  // @ts-expect-error The input has the wrong type.
  await runs.start({ workflow: invoice, input: { prices: ["1"] } });
  // @ts-expect-error The input is missing.
  await runs.start({ workflow: invoice });
  // @ts-expect-error A child's input is checked too.
  await wf.child("bill", invoice, { price: 1 });
  // @ts-expect-error There is no such backoff.
  await wf.do("a", { retries: { backoff: "random" } }, () => 1);
  // @ts-expect-error `any` is not a number.
  exactly<number>()(JSON.parse("1"));

  exactly<unknown>()(await runs.wait((await runs.start({ workflow: "invoice" })).runId));
  exactly<number>()((await wf.child("bill", invoice, { prices: [] })).total);
  exactly<string[]>()(await wf.parallel([1], (n) => wf.do("text", () => String(n))));
  exactly<boolean>()((await wf.waitForEvent("ok", { type: "ok", schema: z.boolean() })).payload);
  const first = await wf.race({ count: () => wf.do("count", () => 1), late: () => wf.sleep("late", "1h") });
  if (first.winner === "count") exactly<number>()(first.value);

  defineWorkflow({
    meta: { name: "typebox" },
    input: Type.Object({ id: Type.String(), count: Type.Optional(Type.Number()) }),
    run: (_, input) => exactly<{ id: string; count?: number }>()(input),
  });
  defineWorkflow({
    meta: { name: "json-schema" },
    input: { type: "object", properties: { id: { type: "integer" } }, required: ["id"] },
    // @ts-expect-error `prepare` must give the input's type.
    prepare: ({ argv }) => ({ id: argv[0] }),
    run: (_, input) => exactly<{ id: number }>()(input),
  });
}
