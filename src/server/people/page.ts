// The small pages of signing in. They need no script, so they work before the dashboard has loaded.
import { hash } from "node:crypto";
import { html, raw } from "hono/html";

const STYLE = `
:root { color-scheme: light dark; font: 14px/1.5 Inter, system-ui, sans-serif }
body { margin: 0; min-height: 100dvh; display: grid; place-items: center; color: light-dark(#161b22, #e7ebf0); background: light-dark(#f7f8f9, #0d1013) }
main { box-sizing: border-box; width: min(400px, 92vw); padding: 28px; border: 1px solid light-dark(#e2e6ea, #282e37); border-radius: 10px; background: light-dark(#fff, #15191e) }
h1 { margin: 0; font-size: 20px; font-weight: 600 }
p { margin: 14px 0 0; overflow-wrap: anywhere; color: light-dark(#586270, #9aa5b3) }
button, a { display: block; box-sizing: border-box; width: 100%; margin-top: 18px; padding: 10px; border: 0; border-radius: 7px; font: inherit; font-weight: 500; text-align: center; text-decoration: none; outline-offset: 2px; color: light-dark(#fff, #06201d); background: light-dark(#0c6e66, #45cfbf); cursor: pointer }
`;

const HEADERS = {
  "content-type": "text/html; charset=utf-8",
  "content-security-policy": `default-src 'none'; style-src 'sha256-${hash("sha256", STYLE, "base64")}'; form-action 'self'; frame-ancestors 'none'; base-uri 'none'`,
  // With no referrer at all, a browser would send the form's origin as "null".
  "referrer-policy": "same-origin",
  "cache-control": "no-store",
  "x-content-type-options": "nosniff",
};

interface Action {
  label: string;
  /** Without one, it posts back to the page's own address. */
  href?: string;
}

const buttonFor = ({ label, href }: Action) =>
  href
    ? html`<a href="${href}">${label}</a>`
    : html`<form method="post"><button autofocus>${label}</button></form>`;

export function page(status: number, title: string, text: string, action?: Action): Response {
  const body = html`<!doctype html>
<html lang="en">
<head><meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">
<title>${title}</title><style>${raw(STYLE)}</style></head>
<body><main><h1>${title}</h1><p>${text}</p>
${action && buttonFor(action)}</main></body>
</html>`;
  return new Response(String(body), { status, headers: HEADERS });
}
