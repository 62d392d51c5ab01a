// The dashboard's built files. They hold nothing of any project's, so they need no credential.
import { existsSync } from "node:fs";
import { readdir, readFile } from "node:fs/promises";
import type { Context } from "hono";
import { getMimeType } from "hono/utils/mime";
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

type Add = (method: string, path: string, handler: (c: Context) => Promise<Response>) => void;

export function addDashboard(add: Add, basePath: string): void {
  const page = async (c: Context) => {
    if (!existsSync(BUILT)) return c.text("The dashboard is not built. Run `npm run build`.", 404);
    const html = await readFile(new URL("index.html", BUILT), "utf8");
    return c.html(html.replace('<base href="/"', `<base href="${basePath}/"`), 200, {
      ...HEADERS,
      "cache-control": "no-cache",
    });
  };
  const paths = SECTIONS.flatMap((section) => [`/${section}`, `/${section}/{name}`]);
  for (const path of [...(basePath ? [""] : []), "/", ...paths]) add("GET", path, page);

  add("GET", "/assets/{file}", async (c) => {
    const folder = new URL("assets/", BUILT);
    const file = (await readdir(folder)).find((name) => name === c.req.param("file"));
    if (!file) return c.text("The dashboard has no such file. Reload the page.", 404);
    return c.body(new Uint8Array(await readFile(new URL(file, folder))), 200, {
      ...HEADERS,
      "content-type": getMimeType(file) ?? "application/octet-stream",
      // A file's name holds the hash of its content.
      "cache-control": "public, max-age=31536000, immutable",
    });
  });
}
