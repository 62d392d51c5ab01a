// Tells a request that one of our pages made from one that another page made through the same browser.

export interface Asking {
  method: string;
  header(name: string): string | undefined;
}

export const hostOf = ({ header }: Pick<Asking, "header">) => (header("host") ?? "").toLowerCase();

/** Browsers send `Sec-Fetch-Site` to secure origins and `Origin` with every post. No page can set or drop either. */
export function fromOwnPage(request: Pick<Asking, "header">): boolean {
  const site = request.header("sec-fetch-site");
  if (site !== undefined) return site === "same-origin" || site === "none";
  const origin = request.header("origin");
  return origin === undefined || (URL.canParse(origin) && new URL(origin).host === hostOf(request));
}

export const isForged = (request: Asking) =>
  request.method !== "GET" && request.method !== "HEAD" && !fromOwnPage(request);
