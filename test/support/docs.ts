// Runs a page's code blocks from top to bottom, in one new project.
//
//   ```ts or ```js             A script. It must exit 0. If a ```text block follows at once, it must print that.
//   first line `// name.ts`    A file (also `# name.yaml`, or ```json file=name.json). A later block must use it.
//   ```console                 Each `$ command` runs in a shell, and must print the lines under it (both streams).
//                              It must exit 0, or N if it ends in `# exits N`. One that ends in ` &` is left running
//                              once it has printed its lines.
//   any other language         Shown only.
//
// In what is expected, `…` stands for any text within a line or, alone, for any lines. Runs of spaces count as one.
// TypeScript blocks are type-checked too.
import { chmodSync, readFileSync } from "node:fs";
import { delimiter, dirname, join } from "node:path";
import { expect } from "vitest";
import { MAIN, project, ROOT, startProcess, writeFiles } from "./cli.ts";
import { until } from "./engine.ts";

const CODE = { ts: "ts", typescript: "ts", js: "js", javascript: "js" };

export function blocksOf(markdown) {
  return [...markdown.matchAll(/^```(\w*)(.*)\n([\s\S]*?)^```$/gm)].map((match) => {
    const [whole, language, info, text] = match;
    const file = /file=(\S+)/.exec(info)?.[1] ?? /^(?:\/\/|#) ([\w./-]+\.\w+)\n/.exec(text)?.[1];
    const line = markdown.slice(0, match.index).split("\n").length;
    const printed = /^\s*```text\n([\s\S]*?)^```$/m.exec(markdown.slice(match.index + whole.length));
    return { language, text, file, line, printed: printed?.index === 0 ? printed[1] : undefined };
  });
}

export function isRunnable({ language }) {
  return language in CODE || language === "console";
}

const tidy = (text) =>
  text
    .replace(/[ \t]+/g, " ")
    .replace(/^ | $/gm, "")
    .trim();

export function matches(actual, expected) {
  const literal = (text) => text.replace(/[.*+?^${}()|[\]\\]/g, "\\$&");
  const lines = tidy(expected)
    .split("\n")
    .map((line) => (line === "…" ? "(?:.*\\n)*?" : `${line.split("…").map(literal).join(".*")}\\n`));
  return new RegExp(`^${lines.join("")}$`).test(`${tidy(actual)}\n`);
}

async function runCommand(command, expected, where, options) {
  const running = startProcess("sh", ["-c", `exec 2>&1; ${command.replace(/ &$/, "")}`], options);
  const lasting = command.endsWith(" &");
  const whole = lasting ? `${expected}…` : expected;
  if (lasting) await until(() => matches(running.output, whole)).catch(() => {});
  const { code = 0 } = lasting ? {} : await running.ended;
  const message = `${where}: ${command}\n${running.output}`;
  if (whole !== undefined && !matches(running.output, whole)) expect(running.output, message).toBe(whole);
  expect(code, message).toBe(Number(/# exits (\d+)$/.exec(command)?.[1] ?? 0));
}

/**
 * `page` is a path from the repository's root. `files` are there before it starts, `env` is added to its commands',
 * and `replace` maps text of the page (a port, a URL) to what the test has set up. Resolves with the folder.
 */
export async function runPage(page, { files = {}, env = {}, replace = {}, markdown = "" } = {}) {
  let source = markdown || readFileSync(join(ROOT, page), "utf8");
  for (const [from, to] of Object.entries<string>(replace)) source = source.replaceAll(from, to);
  const blocks = blocksOf(source);
  const launcher = `#!/bin/sh\nexec node "${MAIN}" "$@"\n`;
  const cwd = project({ ...files, ".bin/stepwell": launcher });
  chmodSync(join(cwd, ".bin/stepwell"), 0o755);
  const PATH = [
    join(cwd, ".bin"),
    dirname(process.execPath),
    join(ROOT, "node_modules/.bin"),
    process.env.PATH,
  ];
  const options = { cwd, env: { PATH: PATH.join(delimiter), ...env } };
  const typed = new Set();

  for (const [index, block] of blocks.entries()) {
    const { language, text, line, printed } = block;
    const where = `${page}:${line}`;
    const file = block.file ?? (language in CODE ? `line-${line}.${CODE[language]}` : undefined);
    if (file) writeFiles(cwd, { [file]: text });
    if (CODE[language] === "ts") typed.add(file);
    if (language === "console") {
      for (const part of text.split(/^\$ /m).slice(1)) {
        const [, command, expected] = /^((?:.*\\\n)*.*)\n([\s\S]*)$/.exec(part);
        await runCommand(command, expected, where, options);
      }
    } else if (language in CODE && !block.file) {
      await runCommand(`node --import tsx ${file}`, printed, where, options);
    } else if (language in CODE) {
      const names = [file.replace(/\.\w+$/, "."), ...(file.includes("/") ? [dirname(file)] : [])];
      const uses = (later) => isRunnable(later) && names.some((name) => later.text.includes(name));
      expect(blocks.slice(index + 1).some(uses), `${where}: nothing runs ${file}`).toBe(true);
    }
  }

  if (typed.size === 0) return cwd;
  const flags =
    "--noEmit --strict --skipLibCheck --allowImportingTsExtensions --module nodenext --types node";
  await runCommand(`tsc --ignoreConfig ${flags} ${[...typed].join(" ")}`, "", page, options);
  return cwd;
}
