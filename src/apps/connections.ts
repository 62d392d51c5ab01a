// Connections' keys: sealed under the key of the app's node, and opened only on the way out.
import type { Core } from "../engine/core.ts";
import { invalid } from "../values/check.ts";
import { quote, StepwellError } from "../values/errors.ts";
import type { Folder } from "./folder.ts";
import type { Connection } from "./manifest.ts";
import { type App, changeApp, isPinnedTo, ownApp, pin, type StoredKey } from "./records.ts";

/** Where two declare one slug, the live version's stands, or else the latest preview's. */
export function connectionsOf({ live, previews }: App): Connection[] {
  const all = [...previews, ...(live ? [live] : [])].flatMap(({ manifest }) => manifest.connections);
  return [...new Map(all.map((connection) => [connection.slug, connection])).values()];
}

export const keyFor = (app: App, slug: string, host: string) =>
  app.keys.find((key) => key.slug === slug && key.hosts.includes(host));

/** Sealed with the key, so that editing the store cannot send it elsewhere. */
const placeOf = (app: App, { slug, hosts }: Pick<StoredKey, "slug" | "hosts">) =>
  `${app.id} ${slug} ${hosts}`;

export function headerFor(folder: Folder, app: App, key: StoredKey): [name: string, value: string] {
  const secret = folder.unseal(key.sealed, placeOf(app, key));
  return key.header === null ? ["authorization", `Bearer ${secret}`] : [key.header, secret];
}

function checkHeader({ slug, kind }: Connection, header: string | undefined): string | null {
  if (kind === "bearer") {
    if (header === undefined) return null;
    throw invalid(`${slug} is of kind bearer, whose key goes in Authorization. Leave out the header.`);
  }
  if (header !== undefined && /^(?!x-wirl-|host$)[\w-]+$/i.test(header)) return header.toLowerCase();
  throw invalid(
    `${slug} is of kind http_header, and header is ${quote(header)}. Give one such as x-api-key.`,
  );
}

export interface GivenKey {
  app: string;
  slug: string;
  secret: string;
  header?: string;
}

/** `mayPin`: the app would run from this folder, if it has no node yet. */
export function setKey(core: Core, project: string, folder: Folder, mayPin: boolean, given: GivenKey) {
  const { slug, secret } = given;
  if (!/^[!-~]([ -~]*[!-~])?$/.test(secret))
    throw invalid("The key is empty, or has characters that no header can carry. Give one line of ASCII.");
  return changeApp(core, given.app, (stored) => {
    const app = ownApp(stored, project, given.app);
    const connection = connectionsOf(app).find((declared) => declared.slug === slug);
    if (!connection) {
      const message = `${app.name} declares no connection ${quote(slug)}. Add it to wirl.json, and deploy.`;
      throw new StepwellError("connection_not_found", message);
    }
    const header = checkHeader(connection, given.header);
    if (mayPin) pin(app, folder);
    if (!isPinnedTo(app, folder)) {
      const where = app.node?.hostname ?? "the server that will host it";
      const message = `Only the node of ${app.name} can encrypt its keys. Give this one on ${where}, or through its --url.`;
      throw new StepwellError("app_elsewhere", message);
    }
    const { hosts } = connection;
    const key = { slug, hosts, header, sealed: folder.seal(secret, placeOf(app, connection)) };
    return { ...app, keys: [...app.keys.filter((other) => other.slug !== slug), key] };
  });
}

export function removeKey(core: Core, project: string, name: string, slug: string) {
  return changeApp(core, name, (stored) => {
    const app = ownApp(stored, project, name);
    if (!app.keys.some((key) => key.slug === slug))
      throw new StepwellError("connection_not_found", `${name} has no key for ${quote(slug)}.`);
    return { ...app, keys: app.keys.filter((key) => key.slug !== slug) };
  });
}
