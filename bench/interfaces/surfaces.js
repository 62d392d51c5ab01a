// The five ways to reach a feature. Each gives the milliseconds that one call took, once its result is checked.
import { execFile } from "node:child_process";
import { fileURLToPath } from "node:url";
import { inspect, promisify } from "node:util";

const MAIN = fileURLToPath(new URL("../../dist/cli/main.js", import.meta.url));

async function checked(call, isRight) {
  const began = performance.now();
  const result = await call();
  const tookMs = performance.now() - began;
  if (!isRight(result)) throw new Error(`A wrong result: ${inspect(result).slice(0, 1000)}`);
  return tookMs;
}

const calling = (way, through) => (site, feature, x, n) =>
  checked(
    () => feature[way](site[through], x, n),
    (result) => feature.check(result, n),
  );

function tool({ mcp }, feature, x, n) {
  const [name, args] = feature.tool(x);
  return checked(
    () => mcp.callTool({ name, arguments: args }),
    ({ structuredContent }) => structuredContent && feature.check(structuredContent, n),
  );
}

function cli({ db }, { cli: argsOf, prints, check }, x, n) {
  const args = [MAIN, ...argsOf(x), ...(prints ? [] : ["--json"])];
  const options = { env: { ...process.env, STEPWELL_DB: db }, maxBuffer: Infinity };
  // The exit code 1 is a verdict, as when `doctor` finds something. The output says whether it is right.
  const verdict = (error) => (error.code === 1 && error.stdout ? error : Promise.reject(error));
  return checked(
    () => promisify(execFile)(process.execPath, args, options).catch(verdict),
    ({ stdout }) => (prints ? prints.test(stdout) : check(JSON.parse(stdout), n)),
  );
}

async function page(site, feature, x) {
  const [path, selector] = feature.page(x);
  const tab = await site.tab();
  await tab.goto(`${site.url}/${path}`, { waitUntil: "commit" });
  const drawn = await tab.waitForFunction(
    (wanted) => document.querySelector(wanted) && performance.now(),
    selector,
  );
  // A page that stayed open would go on reading while the next call is timed.
  return drawn.jsonValue().finally(() => tab.goto("about:blank"));
}

/** By the name in the table: the field of a feature that it needs, and how it is timed. */
export const SURFACES = {
  library: { way: "library", time: calling("library", "engine") },
  HTTP: { way: "http", time: calling("http", "client") },
  MCP: { way: "tool", time: tool },
  CLI: { way: "cli", time: cli },
  dashboard: { way: "page", time: page },
};
