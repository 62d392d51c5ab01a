import { allNodes, drawDefinition } from "stepwell/diagram";
import { describe, expect, test } from "vitest";
import { draw, drawFiles, entrypoint, native, outline } from "./draw.ts";

describe("fields", () => {
  test("config is what the step will run with, each dialect's defaults included", async () => {
    const body = (s) =>
      `await ${s}.do("a", () => 1); await ${s}.do("b", { ...SLOW, retries: { limit: 2, delay: n() } }, f)`;
    const rest = "const SLOW = { timeout: 30 * 60 * 1000 };";
    const configs = async (source) => (await draw(source)).nodes.map((node) => node.config);
    expect(await configs(native(body("wf"), rest))).toEqual([
      { retries: { limit: 5, delay: 1000, backoff: "exponential", maxDelay: 3_600_000 }, timeout: 600_000 },
      {
        retries: { limit: 2, delay: "unknown", backoff: "exponential", maxDelay: 3_600_000 },
        timeout: 1_800_000,
      },
    ]);
    expect((await configs(entrypoint(body("step"), "", rest)))[0]).toEqual({
      retries: { limit: 5, delay: 10_000, backoff: "exponential" },
      timeout: 600_000,
    });
  });

  test("an at-most-once step has no retries by default", async () => {
    const { nodes } = await draw(native('await wf.do("a", { effect: "at-most-once" }, () => 1)'));
    expect(nodes[0].config).toMatchObject({ effect: "at-most-once", retries: { limit: 0 } });
  });

  test("config that cannot be read is not shown as the default", async () => {
    const { nodes } = await draw(
      native('await wf.do("a", input.config, () => 1); await wf.do("b", { timeout: 5, ...input.more }, f)'),
    );
    expect(nodes.map(({ config }) => [config.retries.limit, config.timeout])).toEqual(
      Array(2).fill(["unknown", "unknown"]),
    );
  });

  test("Cloudflare's steps, with the fields read from payloads", async () => {
    const graph = await draw(
      entrypoint(`await step.sleep("a", "1 hour");
        await step.sleepUntil("b", event.payload.due.at);
        const { payload } = await step.waitForEvent("c", { type: "paid" });
        await step.do("d", async () => payload.note.trim(), { rollback: undo, rollbackConfig: { timeout: "5 seconds" } })`),
    );
    const unknown = { type: "unknown" };
    expect(graph).toMatchObject({
      type: "start",
      class_name: "W",
      payload: { type: "object", fields: { due: { type: "object", fields: { at: unknown } } } },
      nodes: [
        { type: "step_sleep", duration: "1 hour", at: { file: "main.ts", line: 2, column: 7 } },
        { type: "step_sleep_until", timestamp: "event.payload.due.at" },
        {
          type: "step_wait_for_event",
          options: { event_type: "paid", timeout: "24 hours" },
          payload: { fields: { note: unknown } },
        },
        { type: "step_do", nodes: [], rollback: { config: { timeout: "5 seconds" } } },
      ],
    });
  });

  test("children, tasks, approvals, groups and agent turns", async () => {
    const graph = await draw(
      native(
        `await wf.child("a", other, {}, { detached: true });
        await wf.task("b", { type: "ocr", retries: { limit: 1 } });
        await wf.approval("c", { approvers: ["ops"], timeout: "3d" });
        await wf.parallel(input.files, (file) => wf.do(\`d \${file}\`, f), { concurrency: 4, label: "files" });
        await wf.race({ quick: () => wf.sleep("e", 5), slow: async () => { await wf.do("g", f) } });
        const critic = await wf.agents.open({ key: "critic" });
        await critic.run({ prompt: "Review it", timeout: "5m" });`,
        'import other from "./other";',
      ),
      { "other.ts": native("").replace('"w"', '"other"') },
    );
    expect(graph.nodes).toMatchObject([
      { type: "child", name: "a", workflow: "other", detached: true },
      { type: "task", task_type: "ocr", config: { retries: { limit: 1 } } },
      { type: "approval", approvers: ["ops"], timeout: "3d" },
      {
        type: "group",
        kind: "each",
        name: "files",
        header: "input.files",
        concurrency: 4,
        nodes: [{ name: "d ${...}" }],
      },
      { type: "group", kind: "race", nodes: [{ label: "quick", nodes: [{ name: "e" }] }, { label: "slow" }] },
      { type: "agent_turn", agent: "critic", prompt: "Review it", timeout: "5m" },
    ]);
  });

  test("ids are unique, and outlive edits elsewhere", async () => {
    const body =
      'for (const x of input) { if (x) continue; await wf.do("a", f); await wf.do("a", f); await wf.do("a#2", f) }';
    const ids = async (code) => allNodes(await draw(native(code))).map((node) => node.id);
    const before = await ids(`await wf.do("first", f); ${body}`);
    expect(new Set(before).size).toBe(before.length);
    expect(await ids(`\nfor (;;) await wf.do("new", f);\nawait wf.do("first", f);\n${body}`)).toEqual(
      expect.arrayContaining(before),
    );
  });
});

describe("definitions", () => {
  const steps = [
    { id: "scan", kind: "task", retry: { max_attempts: 3 }, on_error: "continue" },
    { id: "pages", kind: "foreach", over: "${steps.scan.output}", body: { id: "read", kind: "agent" } },
    {
      id: "both",
      kind: "parallel",
      branches: [
        { id: "nap", kind: "sleep", ms: 5 },
        [
          { id: "paid", kind: "wait_event", event: "paid" },
          { id: "ship", kind: "subworkflow", definition: "ship" },
        ],
      ],
    },
    {
      id: "poll",
      kind: "loop",
      max_iterations: 3,
      body: [{ id: "check", kind: "task" }],
      when: { all: [{ path: "input.n", op: "gt", value: 1 }, { not: { path: "input.off", op: "exists" } }] },
    },
  ];

  test("give the same kind of graph", () => {
    const graph = drawDefinition("intake", { steps });
    expect(outline(graph)).toBe("try[scan]catch[] pages[read] both[nap block[paid ship]] if[loop[check]]");
    expect(graph.nodes[3].branches[0].condition).toBe("input.n > 1 and not (input.off exists)");
    expect(graph.nodes[0].try_block.nodes[0].config.retries.limit).toBe(2);
  });

  test("are read from JSON and YAML, with a BOM and CRLF too", async () => {
    const json = await drawFiles({
      "intake.json": `\ufeff${JSON.stringify({ steps }, null, "\t").replaceAll("\n", "\r\n")}`,
    });
    expect(json.workflows).toEqual([drawDefinition("intake", { steps })]);
    const yaml = await drawFiles({ "nap.yaml": "steps:\n  - id: nap\n    kind: sleep\n    ms: 5\n" });
    expect(yaml.workflows).toMatchObject([{ name: "nap", nodes: [{ type: "step_sleep", duration: 5 }] }]);
  });

  test("a file may give the id, and have comments", async () => {
    const { workflows } = await drawFiles({
      "a.jsonc": `// Intake\n${JSON.stringify({ id: "intake", body: { steps } })}`,
    });
    expect(workflows).toEqual([drawDefinition("intake", { steps })]);
  });

  test("a mistake is named with its place", async () => {
    await expect(drawFiles({ "a.json": '{\n "steps": [\n }' })).rejects.toMatchObject({
      code: "syntax_error",
      file: "a.json",
      line: 3,
    });
    await expect(drawFiles({ "a.json": '{ "steps": [{ "id": "a", "kind": "tusk" }] }' })).rejects.toThrow(
      "steps[0].kind",
    );
  });
});

describe("warnings", () => {
  const step = 'await step.do("a", f)';
  const warningsOf = async (body) => {
    const rest =
      'import { existsSync } from "node:fs"; function lucky() { if (Math.random() > 0.5) return true; return false }';
    return (await draw(entrypoint(body, "", rest))).warnings.map(
      ({ code, file, line }) => `${code} ${file}:${line}`,
    );
  };

  test.each([
    [`if (Date.now() > 5) ${step}`, "unstable_path main.ts:2"],
    [`const hour = new Date().getHours();\nif (hour > 5) return;\n${step}`, "unstable_path main.ts:2"],
    [
      `const { ok } = await (await fetch(url)).json(); switch (ok) { case 1: ${step} }`,
      "unstable_path main.ts:2",
    ],
    [`for (const row of await this.env.DB.prepare("x").all()) ${step}`, "unstable_path main.ts:2"],
    [`existsSync("x") && (${step})`, "unstable_path main.ts:2"],
    [`if (lucky()) ${step}`, "unstable_path main.ts:4"],
    [`let done = false; while (!done) { ${step};\ndone = Math.random() > 0.5 }`, "unstable_path main.ts:3"],
    [`let ok; await step.do("b", async () => { ok = true }); if (ok) ${step}`, "unstable_path main.ts:2"],
    ["await step.do(`a ${crypto.randomUUID()}`, f)", "unstable_name main.ts:2"],
    ['step.do("a", f)', "never_awaited main.ts:2"],
    [`event.payload.forEach(async () => { ${step} })`, "never_awaited main.ts:2"],
  ])("%s", async (body, expected) => {
    expect(await warningsOf(body)).toEqual([expected]);
  });

  test.each([
    `if (await step.do("b", async () => Math.random() > 0.5)) ${step}`,
    `const began = Date.now(); ${step}; if (Date.now() - began > 5) console.log("slow")`,
    `if (new Date(event.timestamp).getDay() === 0) ${step}`,
    `if (this.env.MODE.startsWith("x")) ${step}`,
    'void step.do("a", f)',
  ])("none for %s", async (body) => {
    expect(await warningsOf(body)).toEqual([]);
  });
});
