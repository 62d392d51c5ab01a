// `stepwell fetch`.
import type { Page } from "../../server/apps/fetching.ts";
import { invalid } from "../../values/check.ts";
import { quote } from "../../values/errors.ts";
import { EXIT } from "../exit.ts";
import { note, print, printResult } from "../output.ts";
import { call } from "./call.ts";
import { nameOf } from "./manage.ts";
import type { Where } from "./options.ts";

function headerOf(line: string): [string, string] {
  const [, name, value = ""] = /^([\w-]+):\s*([ -~]*)$/.exec(line) ?? [];
  if (name) return [name.toLowerCase(), value];
  throw invalid(`--header is ${quote(line)}. Give one such as "content-type: application/json", in ASCII.`);
}

export async function fetchPage(
  path: string,
  options: Where & { method?: string; header?: string[]; data?: string },
): Promise<void> {
  const { preview, data: text, header = [] } = options;
  const isPost = text !== undefined;
  const form = isPost ? [["content-type", "application/x-www-form-urlencoded"]] : [];
  const page = await call<Page>(options, preview === undefined ? "fetch_app" : "fetch_preview", {
    ...{ app: await nameOf(options), preview, path, text },
    method: options.method?.toUpperCase() ?? (isPost ? "POST" : "GET"),
    headers: Object.fromEntries([...form, ...header.map(headerOf)]),
  });
  printResult(options, page, () => {
    note([page.status, ...page.headers].join("\n"), "dim");
    if (page.text) print(page.text);
    if (page.truncated) note("The rest of the answer is left out.", "yellow");
  });
  if (page.status >= 400) process.exitCode = EXIT.failed;
}
