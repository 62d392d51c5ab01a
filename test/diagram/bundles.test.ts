import { readFileSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { rspack } from "@rspack/core";
import * as esbuild from "esbuild";
import { allNodes, diagram, isOperation } from "stepwell/diagram";
import * as vite from "vite";
import { expect, test } from "vitest";
import { folderOf } from "./draw.ts";

const root = folderOf({
  "main.js": `export { Publish } from "./publish.js";
    import { defineWorkflow } from "stepwell";
    import { announce } from "./steps.js";
    export const digest = defineWorkflow({ meta: { name: "digest" }, async run(wf) { await announce(wf, "digest") } });`,
  "publish.js": `import { WorkflowEntrypoint } from "cloudflare:workers";
    import { announce, Checks, NAMES, PATIENT } from "./steps.js";
    export class Publish extends WorkflowEntrypoint {
      attempts = 3;
      async run(event, step) {
        const draft = await step.do(NAMES.load, PATIENT, async () => event.payload.id);
        const revise = async (round) => {
          if (round > this.attempts) {
            await announce(step, "gave up");
            return;
          }
          const spelling = step.do(\`spelling \${round}\`, async () => draft);
          const facts = new Checks(step).run("facts");
          await Promise.all([spelling, facts]);
          const { payload } = await step.waitForEvent("verdict", { type: "verdict" });
          if (!payload.ok) await revise(round + 1);
        };
        await revise(1);
        try {
          for (const site of event.payload.sites) await step.do("push " + site, async () => site);
        } finally {
          await step.sleep("cool down", "1 minute");
        }
      }
    }`,
  "steps.js": `export const NAMES = { load: "load draft" };
    export const PATIENT = { retries: { limit: 9, delay: 5000 } };
    export const announce = (step, what) => step.do(\`announce \${what}\`, async () => what);
    export class Checks {
      #step;
      constructor(step) { this.#step = step }
      run(name) { return this.#step.do(name, async () => name) }
    }`,
});
const entry = join(root, "main.js");
const external = ["cloudflare:workers", "stepwell"];
const withEsbuild = (options) => (outfile) =>
  esbuild.build({
    entryPoints: [entry],
    bundle: true,
    minify: true,
    format: "esm",
    external,
    outfile,
    ...options,
  });

const bundlers = {
  esbuild: withEsbuild(),
  "esbuild-keeping-names": withEsbuild({ keepNames: true }),
  vite: (outfile) =>
    vite.build({
      root,
      configFile: false,
      logLevel: "silent",
      build: {
        lib: { entry, formats: ["es"], fileName: () => outfile.slice(root.length + 1) },
        outDir: root,
        emptyOutDir: false,
        minify: true,
        rollupOptions: { external },
      },
    }),
  rspack: (outfile) =>
    promisify(rspack)({
      mode: "production",
      entry,
      externals: external,
      externalsType: "module",
      experiments: { outputModule: true },
      output: {
        path: root,
        filename: outfile.slice(root.length + 1),
        module: true,
        library: { type: "module" },
      },
    }),
};

/** Minifiers reshape conditions and inline functions, but steps keep all else. */
async function stepsOf(file) {
  const { workflows } = await diagram(file);
  const steps = (graph) =>
    allNodes(graph)
      .filter((node) => isOperation(node) || node.type === "unknown")
      .map(({ at, starts, resolves, concurrent, ...node }) => node);
  return Object.fromEntries(workflows.map((graph) => [graph.name, steps(graph)]));
}

test.each(Object.keys(bundlers))("a bundle minified by %s has the steps of its source", async (name) => {
  const outfile = join(root, `${name}.js`);
  await bundlers[name](outfile);
  expect(readFileSync(outfile, "utf8")).not.toContain("step.do");
  const source = await stepsOf(entry);
  expect(source.Publish).toHaveLength(7);
  expect(await stepsOf(outfile)).toEqual(source);
});
