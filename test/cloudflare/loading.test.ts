import { expect, it } from "vitest";
import { cli, project, startCli } from "../support/cli.ts";

const ORDER = `import { DurableObject, env, WorkflowEntrypoint, WorkflowEvent, WorkflowStep } from "cloudflare:workers";
import { NonRetryableError } from "cloudflare:workflows";

const region = env.REGION;
export class Counter extends DurableObject {}
export abstract class Base<P> extends WorkflowEntrypoint<any, P> {}
export class Order extends Base<{ use?: string }> {
  async run({ payload, workflowName }: WorkflowEvent<{ use?: string }>, step: WorkflowStep) {
    if (payload.use) await step.do("use", async () => this.env[payload.use].get("key"));
    const { message } = await step.do("no", () => Promise.reject(new NonRetryableError("no"))).catch((error) => error);
    return [workflowName, region ?? null, this.env.TOKEN ?? null, typeof this.env.ORDERS?.create, message];
  }
}
export default { fetch: () => new Response("hello") };
`;

const JSONC = `\uFEFF{ // as an editor saves it\r
  "main": "src/index.ts", "vars": { "REGION": "südost" },\r
  "workflows": [{ "binding": "ORDERS", "name": "orders", "class_name": "Order", }],\r
  "kv_namespaces": [{ "binding": "CACHE", "id": "1" }],\r
  "durable_objects": { "bindings": [{ "name": "COUNTER", "class_name": "Counter" }] },\r
  "env": { "staging": { "vars": { "REGION": "stage" }, "workflows": [{ "binding": "X", "name": "staged", "class_name": "Order" }] } },\r
}`;

const TOML = `main = "src/index.ts"
[vars]
REGION = "südost"
[[workflows]]
binding = "ORDERS"
name = "orders"
class_name = "Order"
`;

const files = {
  "src/index.ts": 'export * from "./order";',
  "src/order.ts": ORDER,
  ".dev.vars": 'TOKEN="t0p"\r\n',
};
const configured = ["orders", "südost", "t0p", "function", "no"];

it.for([
  ["no configuration", "src/index.ts", {}, ["Order", null, null, "undefined", "no"]],
  ["wrangler.jsonc", "src/index.ts", { "wrangler.jsonc": JSONC }, configured],
  [
    "wrangler.toml, named, in CommonJS",
    "wrangler.toml",
    { "wrangler.toml": TOML, "package.json": "{}" },
    configured,
  ],
  ["a whole folder", ".", { "wrangler.toml": TOML }, configured],
])("runs a Cloudflare file unchanged, with %s", async ([, path, more, output]) => {
  const ended = await cli(["run", path], { cwd: project({ ...files, ...more }) });
  expect(ended.code, ended.stderr).toBe(0);
  expect(ended.json).toEqual(output);
});

it("takes the environment that CLOUDFLARE_ENV names", async () => {
  const cwd = project({ ...files, "wrangler.jsonc": JSONC });
  const { json } = await cli(["run", "src/index.ts"], { cwd, env: { CLOUDFLARE_ENV: "staging" } });
  expect(json.slice(0, 2)).toEqual(["staged", "stage"]);
});

it.each([
  ["CACHE", "kv_namespaces"],
  ["COUNTER", "durable_objects"],
])("fails at once on the binding %s", async (use, kind) => {
  const cwd = project({ ...files, "wrangler.jsonc": JSONC });
  const { code, stderr } = await cli(["run", "src/index.ts", "--input", JSON.stringify({ use })], { cwd });
  expect([code, stderr]).toEqual([
    1,
    expect.stringContaining(`env.${use}, of ${kind}, exists only on Cloudflare`),
  ]);
});

it.each([
  [TOML.replace('class_name = "Order"', ""), "workflows[0].class_name"],
  [TOML.replace('"Order"', '"Odrer"'), 'does not export the WorkflowEntrypoint "Odrer"'],
])("names a mistake in the configuration (%#)", async (text, message) => {
  const { code, stderr } = await cli(["run", "wrangler.toml"], {
    cwd: project({ ...files, "wrangler.toml": text }),
  });
  expect([code, stderr]).toEqual([2, expect.stringContaining(message)]);
});

it("goes on after a kill without repeating a step", async () => {
  const cwd = project({
    "slow.ts": `import { WorkflowEntrypoint } from "cloudflare:workers";
      export default class extends WorkflowEntrypoint {
        async run(event, step) {
          const first = await step.do("first", async () => process.pid);
          await step.do("second", () => first === process.pid && new Promise(() => console.log("stuck")));
          return [first, event.workflowName];
        }
      }`,
  });
  const first = startCli(["run", "slow.ts", "--key", "k"], { cwd });
  await first.printed(/stuck/);
  await first.kill();
  expect((await cli(["run", "slow.ts", "--key", "k"], { cwd })).json).toEqual([first.child.pid, "slow"]);
});
