import { mkdirSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { expect, test } from "vitest";
import { moved, nextMove } from "../../src/agents/nudges.ts";
import { isGranted } from "../../src/agents/permissions.ts";
import { onlyReads } from "../../src/agents/read-only.ts";
import { tempDir } from "../support/stores.ts";

test("whatever an agent does, it is never nudged while busy, held or asking, nor twice without a wait", () => {
  const event = fc.record({
    type: fc.constantFrom("prompted", "nudged", "stopped", "heard", "asked", "waiting"),
    ms: fc.nat(400_000),
  });
  const rules = fc.record({ nudge: fc.boolean(), lingers: fc.boolean(), patient: fc.boolean() });
  const property = fc.property(rules, fc.array(event), (rules, events) => {
    let state = {};
    let [now, heldUntil, busy, nudged, asking] = [0, 0, true, false, false];
    for (const event of events) {
      now += event.ms;
      state = moved(state, event, now);
      if (event.type === "prompted" || event.type === "nudged")
        [heldUntil, busy, nudged, asking] = [0, true, event.type === "nudged", false];
      if (event.type === "waiting") [heldUntil, nudged] = [now + Math.max(event.ms, 30_000), false];
      busy &&= event.type !== "stopped";
      asking ||= event.type === "asked";
      const next = nextMove(state, rules);
      expect(next?.move === "nudge").toBe(rules.nudge && !busy && !nudged && !asking);
      if (next) expect(next.at).toBeGreaterThanOrEqual(heldUntil);
    }
  });
  fc.assert(property, { seed: 7 });
});

test.each([
  "git diff main...HEAD",
  "git --no-pager log --oneline HEAD~3 | head -5",
  "cd src && grep -rn 'a; b' *.ts 2>/dev/null",
  "sed -n '1,20p' día.txt",
  `stepwell agent result 1.2 '{"a":"$(b)"}'`,
])("%s only reads", (command) => expect(onlyReads(command)).toBe(true));

test.each([
  ...[
    "",
    "touch x",
    "cat a > b",
    "ls; rm x",
    "ls\nrm x",
    "ls & rm x",
    "echo $(rm x)",
    'echo "`rm x`"',
    "A=1 ls",
  ],
  ...[
    "git commit",
    "git branch x",
    "git -c core.pager=x log",
    "git diff --out'put'=x",
    "git grep -Ovi a",
    "git diff *",
  ],
  ...[
    "find . -delete",
    "rg --pre x a",
    "sed -n 1p -i a",
    "sed -n '1w x' a",
    "stepwell runs cancel x",
    "ls 'open",
  ],
])("%j is not taken to only read", (command) => expect(onlyReads(command)).toBe(false));

test('allow: "write" grants edits in the folder, and none that leave it or reach its settings', async () => {
  const cwd = join(tempDir(), "work");
  mkdirSync(cwd);
  symlinkSync(tempDir(), join(cwd, "out"));
  symlinkSync(join(cwd, "../missing"), join(cwd, "dangling"));
  const refused = [
    "../a",
    "out/a",
    "out/../a",
    "dangling",
    ".git/config",
    ".stepwell/a",
    "node_modules/.bin/rg",
  ];
  const paths = ["new/a.txt", ...refused];
  const granted = paths.map((path) =>
    isGranted({ kind: "edit", title: "", paths: [path] }, { allow: "write", cwd }),
  );
  expect(await Promise.all(granted)).toEqual([true, ...refused.map(() => false)]);
});
