// Addresses are relative to the page's <base>. All that a link should bring back is in the address.
import type { ComponentProps, MouseEvent } from "react";
import { Store, useStore } from "../api/store.ts";

const address = new Store(location.href);
addEventListener("popstate", () => address.set(location.href));

type Params = Record<string, string | number | null | undefined>;

function withParams(path: string, search: URLSearchParams, params: Params): string {
  for (const [name, value] of Object.entries(params)) {
    if (value === null || value === undefined || value === "") search.delete(name);
    else search.set(name, String(value));
  }
  return search.size > 0 ? `${path}?${search}` : path;
}

const pathTo = (section: string, name?: string, params: Params = {}) =>
  withParams(name ? `${section}/${encodeURIComponent(name)}` : section, new URLSearchParams(), params);

export const to = {
  runs: (filter?: Params) => pathTo("runs", undefined, filter),
  run: (runId: string, params?: Params) => pathTo("runs", runId, params),
  workflow: (name: string, params?: Params) => pathTo("workflows", name, params),
  /** This page, with some of its parameters changed. */
  here: (params: Params) => withParams(location.pathname, new URLSearchParams(location.search), params),
};

export function navigate(href: string, { replace = false } = {}): void {
  history[replace ? "replaceState" : "pushState"](null, "", new URL(href, document.baseURI));
  address.set(location.href);
}

/** A link that was cut short may end inside an escape. */
function decoded(name: string): string {
  try {
    return decodeURIComponent(name);
  } catch {
    return name;
  }
}

export function useRoute() {
  const { pathname, searchParams } = new URL(useStore(address));
  const [section, name] = pathname.slice(new URL(document.baseURI).pathname.length).split("/");
  return {
    section: section || undefined,
    name: name ? decoded(name) : undefined,
    param: (key: string) => searchParams.get(key) ?? undefined,
  };
}

export function Link({ href, onClick, ...props }: ComponentProps<"a"> & { href: string }) {
  const follow = (event: MouseEvent<HTMLAnchorElement>) => {
    if (event.metaKey || event.ctrlKey || event.shiftKey || event.altKey) return;
    event.preventDefault();
    navigate(href);
    onClick?.(event);
  };
  return <a {...props} href={href} onClick={follow} />;
}
