// The small pages of signing in. They need no script, so they work before the dashboard has loaded.
import { hash } from "node:crypto";
import { html, raw } from "hono/html";

const STYLE = `
:root { color-scheme: light dark; font: 16px/1.5 system-ui, sans-serif }
body { margin: 0; min-height: 100vh; display: grid; place-items: center }
main { box-sizing: border-box; width: min(26rem, 92vw); padding: 2rem; border: 1px solid #8885; border-radius: 12px }
h1 { margin: 0; font-size: 1.25rem }
p { overflow-wrap: anywhere }
button { width: 100%; padding: .7rem; border: 0; border-radius: 8px; font: inherit; font-weight: 600; color: #fff; background: #3b4fd8; cursor: pointer }
`;

const HEADERS = {
  "content-type": "text/html; charset=utf-8",
  "content-security-policy": `default-src 'none'; style-src 'sha256-${hash("sha256", STYLE, "base64")}'; form-action 'self'; frame-ancestors 'none'; base-uri 'none'`,
  // With no referrer at all, a browser would send the form's origin as "null".
  "referrer-policy": "same-origin",
  "cache-control": "no-store",
  "x-content-type-options": "nosniff",
};

/** `button` posts back to the page's own address. */
export function page(status: number, title: string, text: string, button?: string): Response {
  const body = html`<!doctype html>
<html lang="en">
<head><meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">
<title>${title}</title><style>${raw(STYLE)}</style></head>
<body><main><h1>${title}</h1><p>${text}</p>
${button && html`<form method="post"><button autofocus>${button}</button></form>`}</main></body>
</html>`;
  return new Response(String(body), { status, headers: HEADERS });
}
