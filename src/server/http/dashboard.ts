// The dashboard's built files. They hold nothing of any project's, so they need no credential.
import { readdir, readFile } from "node:fs/promises";
import type { Context } from "hono";
import { getMimeType } from "hono/utils/mime";
import { StepwellError } from "../../values/errors.ts";
import { SECTIONS } from "./dashboard-sections.ts";

/** The same folder from src/ and from dist/. */
const BUILT = new URL("../../../dist/dashboard/", import.meta.url);

const POLICY = [
  "default-src 'none'",
  ...["script", "style", "img", "connect"].map((kind) => `${kind}-src 'self'`),
  "base-uri 'self'",
  "form-action 'self'",
  "frame-ancestors 'none'",
  "require-trusted-types-for 'script'",
].join("; ");

const HEADERS = {
  "content-security-policy": POLICY,
  "x-content-type-options": "nosniff",
  "referrer-policy": "same-origin",
  "cross-origin-opener-policy": "same-origin",
};

async function readPage(): Promise<string> {
  return readFile(new URL("index.html", BUILT), "utf8").catch((cause) => {
    throw new StepwellError("route_not_found", "The dashboard is not built. Run `npm run build`.", { cause });
  });
}

type Add = (method: string, path: string, handler: (c: Context) => Promise<Response>) => void;

export function addDashboard(add: Add, basePath: string): void {
  const page = async (c: Context) =>
    c.html((await readPage()).replace('<base href="/"', `<base href="${basePath}/"`), 200, {
      ...HEADERS,
      "cache-control": "no-cache",
    });
  const paths = SECTIONS.flatMap((section) => [`/${section}`, `/${section}/{name}`]);
  for (const path of [...(basePath ? [""] : []), "/", ...paths]) add("GET", path, page);

  add("GET", "/assets/{file}", async (c) => {
    const folder = new URL("assets/", BUILT);
    const file = (await readdir(folder)).find((name) => name === c.req.param("file"));
    if (!file) throw new StepwellError("route_not_found", "The dashboard has no such file. Reload the page.");
    return c.body(new Uint8Array(await readFile(new URL(file, folder))), 200, {
      ...HEADERS,
      "content-type": getMimeType(file) ?? "application/octet-stream",
      // A file's name holds the hash of its content.
      "cache-control": "public, max-age=31536000, immutable",
    });
  });
}
