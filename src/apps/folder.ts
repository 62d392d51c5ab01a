// What an app keeps outside the store: its databases, and the key of the node that they are on.
import { randomBytes } from "node:crypto";
import { existsSync, linkSync, mkdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { derive, NONCE_BYTES, seal, unseal } from "../store/encryption/keyring.ts";
import type { Store } from "../store/store.ts";

export const KEY_FILE = "node.key";
/** In a folder whose apps have moved. */
export const RETIRED_KEY_FILE = `${KEY_FILE}.moved`;

export const isOnServer = ({ label }: Pick<Store, "label">) => label.includes("://");

export function appsFolder(store: Pick<Store, "label">): string {
  return resolve(
    process.env.STEPWELL_APPS_DIR || (isOnServer(store) ? ".stepwell/apps" : `${store.label}-apps`),
  );
}

/** A node is whoever has the folder, so moving the folder moves the apps. */
export class Folder {
  readonly path: string;
  private readonly keyFile: string;
  private secret?: Buffer;

  constructor(path: string) {
    this.path = resolve(path);
    this.keyFile = join(this.path, KEY_FILE);
  }

  /** Nothing until an app has been pinned here. */
  get nodeId(): string | undefined {
    if (!this.secret && existsSync(this.keyFile)) this.secret = readFileSync(this.keyFile);
    return this.secret && derive(this.secret, "node").toString("hex", 0, 12);
  }

  /** Makes the folder and its key if need be. */
  settle(): string {
    if (this.nodeId) return this.nodeId;
    mkdirSync(this.path, { recursive: true, mode: 0o700 });
    const draft = `${this.keyFile}.${randomBytes(6).toString("hex")}`;
    writeFileSync(draft, randomBytes(32), { mode: 0o600, flush: true });
    try {
      // A link never replaces the key of a process that was quicker.
      linkSync(draft, this.keyFile);
    } catch (error) {
      if (!existsSync(this.keyFile)) throw error;
    } finally {
      rmSync(draft);
    }
    return this.settle();
  }

  database(app: { name: string; id: string }, previewId?: string): string {
    return join(this.path, `${app.name}.${app.id}${previewId ? `.preview-${previewId}` : ""}.sqlite`);
  }

  /** An empty file is an empty database. One that is there is left as it is. */
  touch(database: string): void {
    if (!existsSync(database)) writeFileSync(database, "", { flag: "a", mode: 0o600, flush: true });
  }

  seal(text: string, place: string): string {
    return seal(this.sealingKey, randomBytes(NONCE_BYTES), text, place);
  }

  unseal(sealed: string, place: string): string {
    return unseal(this.sealingKey, sealed, place);
  }

  private get sealingKey(): Buffer {
    this.settle();
    return derive(this.secret as Buffer, "connections");
  }
}
