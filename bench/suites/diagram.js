import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { median, repeat, timed } from "../lib/measure.js";

export const description = "Drawing minified bundles, against parsing them alone";

const MB = 1_000_000;

export default async function (bench) {
  const rows = [];
  const [small, large] = [bench.size(1, 0.1), bench.size(10, 0.3)];
  for (const contents of ["libraries", "workflows"]) {
    const measure = (megabytes, rounds) =>
      bench.isolated(import.meta.url, "drawBundle", { folder: bench.folder(), contents, megabytes, rounds });
    const first = await measure(small, bench.size(9, 1));
    const second = await measure(large, bench.size(3, 1));
    rows.push(
      {
        name: `Bundle of ${contents}, ${small} MB`,
        unit: "ms/MB",
        samples: first.drawing,
        versus: { name: "parsing alone", samples: first.parsing },
        atLeast: 1 / 3,
      },
      {
        name: `Bundle of ${contents}, ${large} MB`,
        unit: "ms/MB",
        samples: second.drawing,
        versus: { name: "parsing alone", samples: second.parsing },
        atLeast: 1 / 3,
      },
      {
        name: `Time per MB of ${contents}, ${large} MB over ${small} MB`,
        unit: "times",
        samples: median(second.drawing) / median(first.drawing),
        atMost: 1.5,
      },
    );
  }
  return rows;
}

const STEPS_PER_WORKFLOW = 7;

const workflow = (n) => `
  const notify${n} = (step, what) => step.do(\`notify \${what}\`, { retries: { limit: 2, delay: 50 } }, () => send(what));
  export class Order${n} extends WorkflowEntrypoint {
    async run(event, step) {
      const order = await step.do("load ${n}", async () => {
        const response = await fetch(\`https://shop.example/orders/\${event.payload.id}\`);
        if (!response.ok) throw new Error("No such order");
        return response.json();
      });
      await Promise.all(order.lines.map((line) => step.do(\`reserve \${line.sku}\`, () => this.env.STOCK.put(line.sku, line))));
      if (order.total > 500) await step.waitForEvent("sign-off", { type: "approved", timeout: "3 days" });
      try {
        await step.do("charge", () => this.env.BANK.charge(order.lines.reduce((sum, line) => sum + line.cents, 0)));
      } catch (error) {
        await notify${n}(step, "failure");
        throw error;
      }
      for (const parcel of order.parcels) await step.sleep(\`pack \${parcel}\`, "1 hour");
      await notify${n}(step, "success");
    }
  }`;

/** One workflow among real libraries, as most bundles are; or nothing but workflows, the worst case. */
async function bundleOf(contents, bytes) {
  const { build, transform } = await import("esbuild");
  const minified = async (count) => {
    const source = Array.from({ length: count }, (_, n) => workflow(n)).join("");
    const head = 'import { WorkflowEntrypoint } from "cloudflare:workers";';
    return (await transform(head + source, { minify: true, format: "esm" })).code;
  };
  if (contents === "workflows") {
    const count = Math.ceil((100 * bytes) / (await minified(100)).length);
    return { text: await minified(count), count };
  }
  const { outputFiles } = await build({
    stdin: {
      contents: 'export * from "yaml"; export * from "hono"',
      resolveDir: fileURLToPath(new URL(".", import.meta.url)),
    },
    bundle: true,
    minify: true,
    write: false,
  });
  const [{ text: library }] = outputFiles;
  return { text: library.repeat(Math.ceil(bytes / library.length)) + (await minified(1)), count: 1 };
}

export async function drawBundle({ folder, contents, megabytes, rounds }) {
  const { allNodes, diagram, isOperation } = await import("../../dist/diagram/index.js");
  const { parseSync } = await import("oxc-parser");
  const { text, count } = await bundleOf(contents, megabytes * MB);
  const file = join(folder, "bundle.js");
  writeFileSync(file, text);

  let drawn;
  const perMegabyte = async (call) => (await timed(call)) / (text.length / MB);
  const round = async () => ({
    // The tree is built when `program` is first read.
    parsing: await perMegabyte(
      () => parseSync(file, readFileSync(file, "utf8"), { preserveParens: false }).program,
    ),
    drawing: await perMegabyte(async () => {
      drawn = await diagram(file);
    }),
  });
  await round();
  const results = await repeat(rounds, round);
  const steps = drawn.workflows.flatMap(allNodes).filter(isOperation).length;
  if (steps !== count * STEPS_PER_WORKFLOW)
    throw new Error(`Drew ${steps} steps of ${count * STEPS_PER_WORKFLOW}`);
  return { parsing: results.map(({ parsing }) => parsing), drawing: results.map(({ drawing }) => drawing) };
}
