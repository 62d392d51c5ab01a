// Users' text is shown as text: it cannot move the cursor, retitle the window or reorder a line.

// Control characters but newline and tab, line separators, and the marks that override the direction of writing.
const UNSAFE = /[^\P{Cc}\n\t]|[\u2028\u2029\u202a-\u202e\u2066-\u2069]/gu;

function escaped(character: string): string {
  return `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`;
}

/** Keeps lines and tabs. The escapes are JSON's, so JSON stays JSON with the same value. */
export function printable(text: string): string {
  return text.replaceAll("\r\n", "\n").replace(UNSAFE, escaped);
}

export function oneLine(text: string): string {
  return printable(text).replace(/[\n\t]+/g, " ");
}

/** A word of a command that we suggest, safe to paste into a shell. */
export function shellWord(word: string): string {
  return /^[\w@%+=:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`;
}

export function plural(count: number, noun: string): string {
  return `${count.toLocaleString("en-US")} ${noun}${count === 1 ? "" : "s"}`;
}
