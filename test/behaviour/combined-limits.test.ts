import { describe, expect, it } from "vitest";
import { stores } from "../support/stores.ts";
import { deploy, flow, wait } from "./app.ts";

describe.each(stores)("several limits on one workflow, on $name", (store) => {
  it("keeps only the slot of the limit that says hold", async () => {
    const concurrency = [{ limit: 1 }, { limit: 1, key: (key) => key, hold: true }];
    const app = await deploy(
      store,
      flow((wf) => wait(wf, "go"), { concurrency }),
    );
    const holder = await app.start("a");
    await holder.reaches("waiting");
    const [same, other] = [await app.start("a"), await app.start("b")];
    await other.reaches("waiting");
    expect(await same.why()).toMatch(holder.id);
    await holder.signal("go");
    await same.reaches("waiting");
  });
});
