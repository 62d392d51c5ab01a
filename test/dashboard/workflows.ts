// The workflows that the browser is shown. Their diagrams are drawn from this file.
import { defineWorkflow, NonRetryableError } from "stepwell";
import { z } from "zod";

/** The outside world, which a test can hold still or break. */
export const world = {
  pack: async (_item: string) => {},
  carrierIsDown: false,
};

export const receipt = defineWorkflow({
  meta: { name: "receipt", description: "Mails a receipt" },
  run: (wf, order: string) => wf.do("mail", () => `Receipt for ${order}`),
});

export const order = defineWorkflow({
  meta: {
    name: "order",
    description: "Packs and ships an order, with a review of large ones",
  },
  input: z.object({
    id: z.string().describe("The order's number"),
    total: z.number().positive(),
    items: z.array(z.string()).default(["lamp", "shade", "bulb"]),
  }),
  async run(wf, { id, total, items }) {
    await wf.do("charge card", ({ log }) => {
      log(`Charged ${total}`);
      return { charged: total, at: new Date(0), cents: BigInt(total * 100) };
    });
    for (const item of items) await wf.do(`pack ${item}`, () => world.pack(item));
    if (total > 500) {
      const { decision } = await wf.approval("review large order", {
        approvers: ["approver@example.com"],
        details: { order: id, total },
        timeout: "2d",
      });
      if (decision !== "approved") return wf.stop("Not approved");
    } else {
      await wf.do("check for fraud", () => "clear");
    }
    await wf.do("book carrier", () => {
      if (world.carrierIsDown) throw new NonRetryableError("The carrier refused the booking");
      return "booked";
    });
    return wf.child("send receipt", receipt, id);
  },
});

export const reminder = defineWorkflow({
  meta: { name: "reminder", description: "Waits a day, syncs, and waits for a reply" },
  async run(wf) {
    await wf.sleep("wait a day", "1d");
    const synced = await wf.do("sync", { retries: { limit: 3, delay: "1h" } }, () => {
      throw new Error("The calendar is away");
    });
    const { payload } = await wf.waitForEvent("reply", { type: "replied" });
    return { synced, payload };
  },
});

export const triage = defineWorkflow({
  meta: { name: "triage", description: "An agent sorts a ticket" },
  async run(wf) {
    const agent = await wf.agents.open({ key: "sorter", runtime: "sorter" });
    return (await agent.run({ prompt: "Which team takes this ticket?" })).outcome;
  },
});

export const counting = defineWorkflow({
  meta: { name: "counting", description: "Takes as many steps as it is told" },
  async run(wf, steps: number) {
    for (let n = 1; n <= steps; n++) await wf.do(`count ${n}`, () => n);
  },
});

export const WORKFLOWS = [order, receipt, reminder, triage, counting];
