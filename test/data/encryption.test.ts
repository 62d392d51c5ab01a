import { readFileSync } from "node:fs";
import { defineWorkflow } from "stepwell";
import { describe, expect, test } from "vitest";
import { openEngine, untilPhase } from "../support/engine.ts";
import { sqlite, stores } from "../support/stores.ts";

const [OLD, NEW] = ["o".repeat(32), "n".repeat(32)];
const workflow = defineWorkflow({
  meta: { name: "secretive" },
  async run(wf, input) {
    // Enough steps for a snapshot.
    for (let n = 0; n < 40; n++)
      await wf.do("echo", ({ stream }) => stream(input).then(() => input.repeat(100)));
    return input + (await wf.waitForEvent("go", { type: "go", key: input })).payload;
  },
});

async function park(engine, input) {
  await engine.runs.start({ workflow, input, idempotencyKey: input });
  await untilPhase(engine, input, "waiting");
}

describe.each(stores)("encryption on $name", (store) => {
  test("runs from before it was on, and from each key, finish after a rotation", async () => {
    const db = await store.newDb();
    const stages = { plain: [], old: [OLD], both: [NEW, OLD], new: [NEW] };
    const bystander = {};
    for (const [input, encryptionKeys] of Object.entries(stages)) {
      const engine = await openEngine({ db, workflows: [workflow], encryptionKeys });
      if (input === "both") bystander.engine = await openEngine({ db, encryptionKeys });
      await park(engine, input);
      await engine.close();
    }
    await openEngine({ db, workflows: [workflow], encryptionKeys: [NEW] });
    for (const key of Object.keys(stages)) {
      await bystander.engine.events.publish({ event: "go", key, payload: "!" });
      expect(await bystander.engine.runs.wait(key)).toBe(`${key}!`);
    }
    for (const encryptionKeys of [[], [OLD]]) {
      await expect(openEngine({ db, encryptionKeys })).rejects.toMatchObject({
        code: "encryption_key_needed",
      });
    }
  });

  test("a short key is refused without being printed", async () => {
    const error = await openEngine({ db: await store.newDb(), encryptionKeys: ["hunter2"] }).catch(
      (refusal) => refusal,
    );
    expect(error.message).toMatch(/at least 32 characters/);
    expect(error.message).not.toContain("hunter2");
  });
});

test.each([
  [[], true],
  [[NEW], false],
])("with keys %j, whether the file shows a payload is %s", async (encryptionKeys, shown) => {
  const db = await sqlite.newDb();
  const engine = await openEngine({ db, workflows: [workflow], encryptionKeys });
  await park(engine, "classified");
  await engine.events.publish({ event: "parked", key: "classified", payload: "classified" });
  await engine.close();
  expect(readFileSync(db, "latin1").includes("classified")).toBe(shown);
});
