// Tells shell commands that only read. It knows a small part of the shell's grammar and a short list of
// programs, and refuses whatever is outside them.

const MAX_COMMAND_LENGTH = 1_000_000;

/** A separator, a harmless redirection, or one piece of a word in which the shell expands nothing but globs. */
const PIECE =
  /([ \t]+)|(&&|\|\||[|;])|(?<=[ \t])(2>&1|2>\/dev\/null)(?=[ \t|;]|$)|'([^']*)'|"([^"$`\\!]*)"|([\p{L}\p{N}_@%+=:,./~^*?-]+)/uy;

type Check = (args: string[]) => boolean;

const without =
  (option: RegExp): Check =>
  (args) =>
    !args.some((arg) => option.test(arg));

/** No argument makes these write, so it does not matter what a glob expands to. */
const HARMLESS = new Set(
  "basename cat cd cut diff dirname du echo grep head ls nl pwd realpath stat tail tr true wc which".split(
    " ",
  ),
);

const GIT_READS = new Set(
  "blame cat-file describe diff grep log ls-files ls-tree merge-base rev-list rev-parse shortlog show status".split(
    " ",
  ),
);
/** Git takes any unambiguous start of a long option. */
const GIT_WRITES = /^(--(ou|op|ext|textc|filters|help)|-[^-]*O)/;
const BRANCH_LISTS = /^(-[arv]+|--(all|list|remotes|show-current))$/;

function gitReads(args: string[]): boolean {
  let at = 0;
  while (args[at] === "--no-pager" || args[at] === "-C") at += args[at] === "-C" ? 2 : 1;
  const [command = "", ...rest] = args.slice(at);
  if (command === "branch") return rest.every((arg) => BRANCH_LISTS.test(arg));
  return GIT_READS.has(command) && without(GIT_WRITES)(rest);
}

const CHECKED = new Map<string, Check>([
  ["git", gitReads],
  ["find", without(/^-(exec|ok|delete|fprint|fls)/)],
  ["rg", without(/^--(pre|hostname-bin)/)],
  [
    "sed",
    ([flag, script = "", ...files]) => flag === "-n" && /^\d+(,\d+)?p$/.test(script) && without(/^-/)(files),
  ],
  // The agent's own way to answer.
  ["stepwell", ([first]) => first === "agent"],
]);

interface Command {
  words: string[];
  globs: boolean;
}

function parse(line: string): Command[] | undefined {
  let command: Command = { words: [], globs: false };
  const commands = [command];
  let inWord = false;
  for (PIECE.lastIndex = 0; PIECE.lastIndex < line.length; ) {
    const match = PIECE.exec(line);
    if (!match) return undefined;
    const [, , separator, , single, double, bare] = match;
    const text = single ?? double ?? bare;
    if (text !== undefined) command.words.push(inWord ? command.words.pop() + text : text);
    if (bare && /[*?]/.test(bare)) command.globs = true;
    inWord = text !== undefined;
    if (!separator) continue;
    command = { words: [], globs: false };
    commands.push(command);
  }
  return commands;
}

export function onlyReads(line: string): boolean {
  const commands = line.length > MAX_COMMAND_LENGTH ? undefined : parse(line.trim());
  const reads = ({ words: [name = "", ...args], globs }: Command) =>
    HARMLESS.has(name) || (!globs && CHECKED.get(name)?.(args) === true);
  return commands?.every(reads) ?? false;
}
