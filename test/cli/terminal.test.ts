// What a person sees, read from the screen of a real terminal.
import { execFileSync, spawnSync } from "node:child_process";
import { join } from "node:path";
import fc from "fast-check";
import { expect, onTestFinished, test } from "vitest";
import { printable, shellWord } from "../../src/cli/text.ts";
import { MAIN, writeFiles } from "../support/cli.ts";
import { until } from "../support/engine.ts";
import { projectOf } from "./workflows.ts";

test.skipIf(spawnSync("tmux", ["-V"]).error)(
  "the live list stays short, and keeps what the code prints",
  async () => {
    const cwd = projectOf(`
    await wf.parallel(Array(3000).keys(), (n) => wf.do("item " + "名".repeat(60), () => n), { concurrency: 100 });
    await wf.do("hold", () => gate("open"));
    return "result";`);
    const tmux = (...args) =>
      execFileSync("tmux", ["-u", "-S", join(cwd, "tmux"), ...args], { encoding: "utf8" });
    tmux(
      "new",
      "-d",
      "-x",
      "90",
      "-y",
      "20",
      "-c",
      cwd,
      `node "${MAIN}" run job.ts; echo "exit $?"; read line`,
    );
    onTestFinished(() => void tmux("kill-server"));
    const screenWith = (pattern) =>
      until(() => {
        const screen = tmux("capture-pane", "-p", "-S", "-").trimEnd();
        return pattern.test(screen) && screen;
      });

    expect(await screenWith(/ hold.*\n3,000 steps done$/)).toMatch(/^✓ item 名+/m);
    writeFiles(cwd, { open: "" });
    const screen = await screenWith(/exit 0/);
    expect(screen).toMatch(
      /^at the gate$[\s\S]*^✓ hold .*\nRun run_\w+ succeeded .* 3,001 steps\.\n"result"\nexit 0$/m,
    );
    expect(screen.split("\n").length).toBeLessThan(30);
    expect(screen).not.toContain("steps done");
  },
);

const texts = fc.string({
  unit: fc.oneof(
    fc.string({ unit: "binary", maxLength: 1 }),
    fc.constantFrom(..."\x1b\x9b\r\n\u202e'$`\\ !"),
  ),
});

test("printable text has no control characters, and printable JSON keeps its value", () => {
  const property = fc.property(texts, (text) => {
    expect(printable(text).replace(/[\n\t]/g, "")).not.toMatch(/[\p{Cc}\u202e]/u);
    expect(JSON.parse(printable(JSON.stringify(text)))).toBe(text);
  });
  fc.assert(property, { seed: 1 });
});

test("a shell reads each suggested word back as it was", () => {
  const words = fc.sample(texts, { seed: 1, numRuns: 200 }).filter((word) => !word.includes("\0"));
  const echoed = execFileSync("sh", ["-c", `printf '%s\\0' ${words.map(shellWord).join(" ")}`], {
    encoding: "utf8",
  });
  expect(echoed.split("\0").slice(0, -1)).toEqual(words);
});
