// The files of the starter project. Its workflow imports nothing but Stepwell, so it runs before any install.

const WORKFLOW = `import { defineWorkflow } from "stepwell";

interface Order {
  item: string;
  cents: number;
}

export default defineWorkflow({
  meta: { name: "order", description: "Fill an order, asking a person first when it is large" },
  // Any Standard Schema, such as Zod's, works here too.
  input: {
    type: "object",
    properties: { item: { type: "string" }, cents: { type: "integer", minimum: 0 } },
    required: ["item", "cents"],
    additionalProperties: false,
  },
  // Makes the input from a command line: stepwell run workflows/order.ts piano 90000
  prepare: ({ argv: [item = "teapot", cents = "2400"] }) => ({ item, cents: Number(cents) }),
  async run(wf, input) {
    const { item, cents } = input as Order;

    // A step's result is stored, so a finished step never runs again, even after a crash.
    const shelf = await wf.do("reserve", ({ log }) => {
      log("reserving one", item);
      return "A" + Math.ceil(Math.random() * 9);
    });

    if (cents > 50_000) {
      const { decision } = await wf.approval("large order", { details: { item, cents }, timeout: "3d" });
      if (decision !== "approved") return wf.stop("The order was " + decision + ".");
    }

    await wf.sleep("pack", "1s");

    // A step that throws is tried again. Its key is the same each time, so a carrier can tell a repeat.
    const label = await wf.do("ship", { retries: { limit: 3 } }, ({ idempotencyKey }) => idempotencyKey);
    return { item, shelf, label };
  },
});
`;

const app = (retention: string | false) => `// The engine inside your own program: npx tsx app.ts
import { createEngine } from "stepwell";
import order from "./workflows/order.js";

async function main() {
  const engine = await createEngine({
    workflows: [order],
    // How long ended runs are kept before they are deleted: a duration such as "30d", or false for ever.
    retention: ${JSON.stringify(retention)},
  });
  const run = await engine.runs.start({ workflow: order, input: { item: "kettle", cents: 3900 } });
  console.log(await engine.runs.wait(run.runId));
  await engine.close();
}

main();
`;

const json = (value: object) => `${JSON.stringify(value, null, 2)}\n`;

export function starter(needs: { stepwell?: string; tsx: string; retention: string | false }) {
  return {
    "package.json": json({
      private: true,
      type: "module",
      scripts: { dev: "stepwell dev", start: "tsx app.ts" },
      dependencies: { stepwell: needs.stepwell, tsx: needs.tsx },
    }),
    "tsconfig.json": json({
      compilerOptions: {
        target: "ES2023",
        module: "NodeNext",
        strict: true,
        skipLibCheck: true,
        noEmit: true,
      },
    }),
    ".gitignore": "node_modules/\n.stepwell/\n",
    "workflows/order.ts": WORKFLOW,
    "app.ts": app(needs.retention),
  };
}
