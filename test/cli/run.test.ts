import { existsSync } from "node:fs";
import { join } from "node:path";
import { defineWorkflow } from "stepwell";
import { describe, expect, test } from "vitest";
import { cli, MAIN, project, startCli, startProcess, writeFiles } from "../support/cli.ts";
import { openEngine, until } from "../support/engine.ts";
import { stores } from "../support/stores.ts";
import { effectsIn, GATED, projectOf, source } from "./workflows.ts";

const run = (cwd, ...args) => cli(["run", "job.ts", ...args], { cwd });

async function runToGate(cwd, ...args) {
  const running = startCli(["run", "job.ts", ...args], { cwd });
  await running.printed(/at the gate/);
  const [, runId] = await running.printed(/Started run (run_\w+)/);
  return { running, runId };
}

describe("output", () => {
  test("standard output holds the whole result and nothing else, however slowly it is read", async () => {
    const cwd = projectOf(`
      console.log("chatter");
      setInterval(() => {}, 1000);
      await wf.do("say", ({ log }) => log("red \\x1b[31m\\ndone      forged"));
      return { text: "é".repeat(1_000_000), when: new Date(0), big: 1n, control: "\\x9b\\u202e" };`);
    const line = `node "${MAIN}" run job.ts | (sleep 1; cat)`;
    const { json, stdout, stderr } = await startProcess("sh", ["-c", line], { cwd }).ended;
    expect(json).toEqual({
      text: "é".repeat(1_000_000),
      when: "1970-01-01T00:00:00.000Z",
      big: { $bigint: "1" },
      control: "\x9b\u202e",
    });
    expect(stderr).toMatch(/^chatter$/m);
    expect(stderr).toMatch(/^running +say\nlog +red \\u001b\[31m\n +done +forged\ndone +say \(/m);
    for (const character of "\x1b\x9b\u202e") expect(stdout + stderr).not.toContain(character);
  });

  test.for([
    [
      "fails",
      'await wf.do("a", () => { throw new NonRetryableError("no funds"); })',
      [],
      1,
      /no funds\n +at .*job\.ts:\d+/,
    ],
    ["times out", 'await wf.sleep("long", "1h")', ["--timeout", "50"], 1, /timed out/],
    ["stops", 'return wf.stop("nothing to do")', [], 3, /nothing to do/],
  ])("a run that %s has its exit code, and no output", async ([, body, args, code, reason]) => {
    const result = await run(projectOf(body), ...args);
    expect(result).toMatchObject({ code, stdout: "" });
    expect(result.stderr).toMatch(reason);
    expect(result.stderr).toMatch(/stepwell run job\.ts --continue run_/);
  });
});

describe("input", () => {
  const options = {
    keys: `input: { type: "object", required: ["city"] },
      prepare({ argv }) { if (!argv[0]) throw new Error("name a city"); return { city: argv.join(" ") }; },`,
  };

  test("comes from prepare, or from a file as Windows saves it", async () => {
    const cwd = projectOf("return input", options);
    writeFiles(cwd, { "in put.json": '\ufeff{\r\n  "city": "Łódź"\r\n}\r\n' });
    expect((await run(cwd, "São", "--", "--Paulo")).json).toEqual({ city: "São --Paulo" });
    expect((await run(cwd, "--input", "@in put.json")).json).toEqual({ city: "Łódź" });
  });

  test.for([
    [[], /refused its arguments: name a city/],
    [["--input", "{}"], /does not fit its schema.*city/],
    [["--input", "{city}"], /--input is not JSON/],
    [["--input", '{"city":"12345678901234567890","id":9007199254740993}'], /"9007199254740993" on line 1/],
    [["--input", "@latin1.json"], /latin1\.json .*UTF-8/i],
    [["Oslo", "--timeout", "soon"], /"soon", which is not a duration/],
    [["--tiemout", "1s"], /unknown option '--tiemout'/],
  ])("%j is refused, and nothing runs", async ([args, message]) => {
    const cwd = projectOf('effect("ran")', options);
    writeFiles(cwd, { "latin1.json": Buffer.from('{"city":"Malmö"}', "latin1") });
    const { code, stderr } = await run(cwd, ...args);
    expect([code, effectsIn(cwd)]).toEqual([2, []]);
    expect(stderr).toMatch(message);
  });
});

describe.each(stores)("on $name", (store) => {
  test("a killed run is mentioned, left alone, and continued without repeating a step", async () => {
    const [cwd, db] = [projectOf(GATED), await store.newDb()];
    const { running, runId } = await runToGate(cwd, "--db", db, "--input", '"killed"');
    await running.kill();
    writeFiles(cwd, { open: "" });

    const other = await run(cwd, "--db", db);
    expect(other.stderr).toContain(
      `was interrupted. To go on with it: stepwell run job.ts --continue ${runId} --db`,
    );
    expect(other.stderr).not.toContain("postgres://");
    expect(effectsIn(cwd)).toEqual(["first", "first", "second"]);

    expect((await run(cwd, "--db", db, "--continue", runId)).json).toBe("killed");
    expect(effectsIn(cwd)).toEqual(["first", "first", "second", "second"]);
  });
});

describe("taking a run up again", () => {
  test("the same key picks up a killed run, and then gives its output again", async () => {
    const cwd = projectOf(GATED);
    await (await runToGate(cwd, "--key", "k", "--input", "1")).running.kill();
    writeFiles(cwd, { open: "" });
    expect((await run(cwd, "--key", "k")).json).toBe(1);
    const again = await run(cwd, "--key", "k", "--input", "2");
    expect(again.json).toBe(1);
    expect(again.stderr).toContain("keeps the input that it began with");
    expect(effectsIn(cwd)).toEqual(["first", "second"]);
  });

  test("--continue retries a failed run, which its key alone does not, and --from goes further back", async () => {
    const cwd = projectOf(`
      await wf.do("first", () => effect("first"));
      await wf.do("second", () => { if (!existsSync("fixed")) throw new NonRetryableError("broken"); effect("second"); });`);
    expect((await run(cwd, "--key", "k")).code).toBe(1);
    writeFiles(cwd, { fixed: "" });
    expect((await run(cwd, "--key", "k")).code).toBe(1);
    expect((await run(cwd, "--continue", "k")).code).toBe(0);
    expect(effectsIn(cwd)).toEqual(["first", "second"]);
    expect((await run(cwd, "--continue", "k", "--from", "first")).stderr).toMatch(/succeeded .* 2 steps/);
    expect(effectsIn(cwd)).toEqual(["first", "second", "first", "second"]);
  });

  test("a run whose deadline passed while it lay interrupted is continued without one", async () => {
    const cwd = projectOf('return "in time"');
    const workflow = defineWorkflow({ meta: { name: "job" }, run() {} });
    const engine = await openEngine({ db: join(cwd, "a.db"), workflows: [workflow] });
    const { runId, deadline } = await engine.runs.start({ workflow, delay: "200ms", timeout: 1 });
    await engine.close();
    await until(() => Date.now() > deadline);
    expect((await run(cwd, "--db", "a.db", "--continue", runId)).json).toBe("in time");
  });

  test("changed code blocks the run and exits 2, and the old code finishes it", async () => {
    const cwd = projectOf(GATED);
    const { running, runId } = await runToGate(cwd);
    await running.kill();
    writeFiles(cwd, { open: "", "new.ts": source("return 0"), "other.ts": source("", { name: "other" }) });
    const blocked = await cli(["run", "new.ts", "--continue", runId], { cwd });
    expect(blocked.code).toBe(2);
    expect(blocked.stderr).toMatch(/^blocked +The journal has the step "first"/m);
    expect((await cli(["run", "other.ts", "--continue", runId], { cwd })).stderr).toContain(
      "needs version 1 of job",
    );
    expect((await run(cwd, "--continue", runId)).json).toBe("finished");
    expect(effectsIn(cwd)).toEqual(["first", "second"]);
  });

  test("a blocked child ends the command, and the old code takes it up again", async () => {
    const parentOf = (body) =>
      source('return wf.child("part", part)', {
        before: `const part = defineWorkflow({ meta: { name: "part" }, async run(wf, input) { ${body} } });`,
      });
    const cwd = project({ "job.ts": parentOf(GATED), "new.ts": parentOf("return 0") });
    const { running, runId } = await runToGate(cwd);
    await running.kill();
    writeFiles(cwd, { open: "" });
    expect((await cli(["run", "new.ts", "--continue", runId], { cwd })).code).toBe(2);
    expect((await run(cwd, "--continue", runId)).json).toBe("finished");
  });

  test("--continue makes no database", async () => {
    const cwd = projectOf("");
    expect((await run(cwd, "--continue", "run_x")).code).toBe(2);
    expect(existsSync(join(cwd, ".stepwell"))).toBe(false);
  });
});

describe("signals", () => {
  test("Ctrl-C cancels and lets the step clean up, and the run can be continued", async () => {
    const cwd = projectOf(`
      await wf.do("first", () => effect("first"));
      await wf.do("second", ({ signal }) => gate("open", signal).finally(() => sleep(200).then(() => effect("tidied"))));`);
    const { running, runId } = await runToGate(cwd);
    expect(await running.kill("SIGINT")).toMatchObject({
      code: 130,
      stderr: expect.stringContaining("was cancelled"),
    });
    expect(effectsIn(cwd)).toEqual(["first", "tidied"]);
    writeFiles(cwd, { open: "" });
    expect((await run(cwd, "--continue", runId)).code).toBe(0);
    expect(effectsIn(cwd)).toEqual(["first", "tidied", "tidied"]);
  });

  test("a second Ctrl-C does not wait for a step that is slow to stop", async () => {
    const cwd = projectOf(`
      await wf.do("slow", ({ signal }) => gate("open", signal).catch(async () => {
        await sleep(100);
        console.error("still here");
        await sleep(8000);
        effect("waited for");
      }));`);
    const { running } = await runToGate(cwd);
    running.kill("SIGINT");
    await running.printed(/still here/);
    expect([(await running.kill("SIGINT")).code, effectsIn(cwd)]).toEqual([130, []]);
  });

  test("SIGTERM lets the step finish, starts no other, and hands the run back", async () => {
    const cwd = projectOf(
      `await wf.do("held", () => gate("open").then(() => effect("held"))); await wf.do("next", () => effect("next"));`,
    );
    const { running, runId } = await runToGate(cwd);
    running.kill("SIGTERM");
    await running.printed(/is unfinished/);
    writeFiles(cwd, { open: "" });
    expect([(await running.ended).code, effectsIn(cwd)]).toEqual([143, ["held"]]);
    expect((await run(cwd, "--continue", runId)).code).toBe(0);
    expect(effectsIn(cwd)).toEqual(["held", "next"]);
  });
});

test("the command that it prints for a child's wait sends the event", async () => {
  const before = `const ask = defineWorkflow({ meta: { name: "ask" }, run: (wf) => wf.waitForEvent("reply", { type: "it's $HOME" }) });`;
  const cwd = projectOf('return (await wf.child("question", ask)).payload', { before });
  const running = startCli(["run", "job.ts", "--db", "my runs.db"], { cwd });
  const [, words] = await running.printed(
    /waiting +question › reply .*\nto send: +stepwell (.*) \[--payload JSON\]/,
  );
  const sent = await startProcess("sh", ["-c", `node "${MAIN}" ${words} --payload 42`], { cwd }).ended;
  expect(sent.stdout).toMatch(/^delivered/);
  expect((await running.ended).json).toBe(42);
});

test("a file with several workflows needs --workflow", async () => {
  const named = (name) =>
    `export const ${name} = defineWorkflow({ meta: { name: "${name}" }, run: () => "${name}" });`;
  const cwd = project({ "job.ts": `import { defineWorkflow } from "stepwell"; ${named("a")} ${named("b")}` });
  expect((await run(cwd)).stderr).toContain('exports "a", "b". Name one with --workflow');
  expect((await run(cwd, "--workflow", "b")).json).toBe("b");
});
