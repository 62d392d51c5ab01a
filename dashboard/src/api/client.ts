// The public client, and what its requests tell of the connection.
import { connect } from "../../../src/client/connect.ts";
import { Connection } from "../../../src/client/connection.ts";
import { fromWire } from "../../../src/client/wire.ts";
import { POLLING_HEADER } from "../../../src/server/caller.ts";
import type { Me } from "../shell/session.ts";
import { Store } from "./store.ts";

const KEY_ITEM = "stepwell.key";

export const online = new Store(true);
/** The server has refused the credential, or there is none. */
export const refused = new Store(false);

async function watchedFetch(url: string, init: RequestInit): Promise<Response> {
  try {
    const response = await fetch(url, { ...init, headers: { ...init.headers, [POLLING_HEADER]: "1" } });
    online.set(response.status < 502);
    if (response.status === 401) refused.set(true);
    return response;
  } catch (error) {
    if (!init.signal?.aborted) online.set(false);
    throw error;
  }
}

/** Who a key is or, with none, who the browser's cookie is. */
export async function readMe(key: string | undefined): Promise<Me> {
  const connection = new Connection({ url: document.baseURI, apiKey: key, fetch: watchedFetch });
  let text = "";
  for await (const piece of connection.read("/me", "application/json", {})) text += piece;
  return fromWire(JSON.parse(text)) as Me;
}

export const apiKey = sessionStorage.getItem(KEY_ITEM) ?? undefined;

export const api = connect({ url: document.baseURI, apiKey, fetch: watchedFetch });

/** Reloads, so that nothing which one caller was shown is left for the next. A key lasts until its tab closes. */
export function switchKey(key: string | undefined): void {
  if (key) sessionStorage.setItem(KEY_ITEM, key);
  else sessionStorage.removeItem(KEY_ITEM);
  location.reload();
}
