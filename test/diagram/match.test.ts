import { build } from "esbuild";
import { matchOperations } from "stepwell/diagram";
import { expect, test } from "vitest";
import { draw, native } from "./draw.ts";

/** Operations are written `name`, `kind/name` or, inside the operation at some index, `index>name`. */
async function match(body, written) {
  const graph = await draw(native(body.replace(/\$(\w+)/g, 'await wf.do("$1", f);')));
  const operations = written.map((text, id) => {
    const [, parent, kind = "step", name] = /^(?:(\d+)>)?(?:(\w+)\/)?(.*)$/s.exec(text);
    return { id, kind, name, parent: parent && Number(parent) };
  });
  const matched = matchOperations(graph, operations);
  return operations.map(({ id }) => matched.get(id)?.replace("step_do:", ""));
}

test("templates match by pattern, the most specific first", async () => {
  const body =
    "await wf.do(input.name, f); for (const n of input) { await wf.do(`page ${n}`, f); await wf.do(`page ${n} (.*)`, f) }";
  expect(await match(body, ["anything", "page 1", "page 1 (.*)", "page 2"])).toEqual([
    "${...}",
    "page ${...}",
    "page ${...} (.*)",
    "page ${...}",
  ]);
});

test("steps of one name are told apart by what comes before and after", async () => {
  const body = "if (input) { $mail $a } else { $mail $b } $mail";
  expect(await match(body, ["mail", "b", "mail"])).toEqual(["mail#2", "b", "mail#3"]);
  expect(await match(body, ["mail", "a", "mail"])).toEqual(["mail", "a", "mail#3"]);
  expect(await match("for (;;) { $a $a }", ["a", "a", "a", "a"])).toEqual(["a", "a#2", "a", "a#2"]);
});

test("and by their kind and their parent", async () => {
  const body = 'await wf.sleep("a", 1); $a await wf.do("outer", async () => { $a })';
  expect(await match(body, ["sleep/a", "a", "outer", "2>a"])).toEqual(["step_sleep:a", "a", "outer", "a#2"]);
});

test("a step that recurses inside itself", async () => {
  const body = 'const dig = () => wf.do("dig", async () => { if (input) await dig() }); await dig()';
  expect(await match(body, ["dig", "0>dig", "1>dig"])).toEqual(["dig", "dig", "dig"]);
});

test("steps of unreadable code go to its unknown node, and strangers to none", async () => {
  expect(await match("$a await lost(wf)", ["a", "x", "1>y"])).toEqual(["a", "unknown:a", "unknown:a"]);
  expect(await match("$a $b", ["a", "x", "b"])).toEqual(["a", undefined, "b"]);
});

test("a long run, and many nodes of one name", async () => {
  const matched = await match(`for (;;) { ${"$a ".repeat(100)} }`, Array(20_000).fill("a"));
  expect(matched.slice(-101, -98)).toEqual(["a#100", "a", "a#2"]);
});

test("the part for dashboards bundles for a browser with no packages", async () => {
  const { metafile } = await build({
    entryPoints: ["src/diagram/browser.ts"],
    bundle: true,
    write: false,
    metafile: true,
  });
  expect(Object.keys(metafile.inputs).filter((file) => !file.startsWith("src/"))).toEqual([]);
});
