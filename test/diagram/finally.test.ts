import { expect, test } from "vitest";
import { draw } from "./draw.ts";

const guarded = (cleanUp) => `try { await wf.do("work", f) } finally { ${cleanUp} }`;
const STEP = 'await wf.do("tidy", f)';

test.each([
  [`await wf.parallel(items, async () => { ${guarded(STEP)} })`, ["skipped_finally"]],
  [`async function one() { ${guarded(STEP)} }\nawait wf.race({ a: () => one(), b: f })`, ["skipped_finally"]],
  [`await wf.parallel(items, async () => { ${guarded("console.log(1)")} })`, []],
  [`try { await wf.parallel(items, () => wf.do("work", f)) } finally { ${STEP} }`, []],
  [`await Promise.all(items.map(async () => { ${guarded(STEP)} }))`, []],
])("warns of clean-up that a group may cancel: %s", async (body, codes) => {
  const source = `import { defineWorkflow } from "stepwell";
    const f = () => 1;
    export default defineWorkflow({ meta: { name: "w" }, async run(wf, items) { ${body} } });`;
  expect((await draw(source)).warnings.map(({ code }) => code)).toEqual(codes);
});
