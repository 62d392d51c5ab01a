import { describe, expect, it } from "vitest";
import { stores } from "../support/stores.ts";
import { begin, fail, QUICK_RETRY, range, untilAborted, wait } from "./app.ts";

/** What a reader is left with, once it has dropped the chunks that were taken back. */
async function read(entries) {
  let chunks = [];
  for await (const entry of entries) {
    if (entry.reset) chunks = chunks.filter(({ op }) => op !== entry.op);
    else chunks.push(entry);
  }
  return chunks;
}
const textOf = (chunks) => chunks.map(({ chunk, attempt }) => `${chunk}${attempt}`).join(" ");

describe.each(stores)("streams on $name", (store) => {
  it("leaves live and late readers, on any node, with only the good attempt", async () => {
    const run = await begin(store, async (wf) => {
      await wait(wf, "go");
      await wf.do("reply", QUICK_RETRY, async ({ stream, attempt }) => {
        await stream("a");
        stream("b");
        if (attempt === 1) fail();
        stream("c");
      });
    });
    const other = await run.app.join([]);
    const live = [run.app, other].map(({ runs }) => read(runs.stream(run.id)));
    await run.signal("go").then(run.result);
    const late = await read(other.runs.stream(run.id));
    expect([...(await Promise.all(live)), late].map(textOf)).toEqual(range(3).fill("a2 b2 c2"));
    expect(textOf(await read(other.runs.stream(run.id, { after: late[0].cursor })))).toBe("b2 c2");
  });

  it("delivers chunks while the step runs, and takes back those of a lost attempt", async () => {
    const run = await begin(store, (wf) =>
      wf.do("reply", async (context) => {
        await context.stream("a");
        if (context.attempt === 1) await untilAborted(context);
      }),
    );
    for await (const entry of run.app.runs.stream(run.id)) if (entry.chunk === "a") break;
    await run.app.restart();
    expect(textOf(await read(run.app.runs.stream(run.id)))).toBe("a2");
  });

  it("does not double the text of a step that a retry of the run repeats", async () => {
    const run = await begin(store, (wf) => wf.do("reply", ({ stream }) => stream("a")));
    await run.result();
    await run.app.runs.retry(run.id, { from: "reply" });
    expect(textOf(await read(run.app.runs.stream(run.id)))).toBe("a1");
  });

  it("keeps chunks in order and out of the journal", async () => {
    const run = await begin(store, (wf) =>
      wf.do("reply", ({ stream }) => {
        for (const n of range(1200)) stream(n);
      }),
    );
    expect((await read(run.app.runs.stream(run.id))).map(({ chunk }) => chunk)).toEqual(range(1200));
    expect((await run.journal()).length).toBeLessThan(10);
  });
});
