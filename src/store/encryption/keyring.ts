// The data keys, stored wrapped under each of the user's keys. Rotating those rewrites this one record.
import { createCipheriv, createDecipheriv, hkdfSync, randomBytes } from "node:crypto";
import { invalid } from "../../values/check.ts";
import { StepwellError } from "../../values/errors.ts";
import type { Store } from "../store.ts";

export const KEYRING = { space: "keyring", key: "data" };

const MIN_KEY_LENGTH = 32;
const TAG_BYTES = 16;
export const NONCE_BYTES = 12;

export function derive(key: string | Buffer, salt: string | Buffer): Buffer {
  return Buffer.from(hkdfSync("sha256", key, salt, "stepwell", 32));
}

/** `place` is authenticated, so that text cannot be moved from one run or record to another. */
export function seal(key: Buffer, nonce: Buffer, text: string, place: string): string {
  const cipher = createCipheriv("aes-256-gcm", key, nonce).setAAD(Buffer.from(place));
  return Buffer.concat([nonce, cipher.update(text), cipher.final(), cipher.getAuthTag()]).toString("base64");
}

export function unseal(key: Buffer, sealed: string, place: string): string {
  const bytes = Buffer.from(sealed, "base64");
  const cipher = createDecipheriv("aes-256-gcm", key, bytes.subarray(0, NONCE_BYTES), {
    authTagLength: TAG_BYTES,
  });
  cipher.setAAD(Buffer.from(place)).setAuthTag(bytes.subarray(-TAG_BYTES));
  return Buffer.concat([cipher.update(bytes.subarray(NONCE_BYTES, -TAG_BYTES)), cipher.final()]).toString();
}

export function wrongKey(store: Store, given: boolean): StepwellError {
  const problem = given ? "none of the keys given opens it" : "no key was given";
  return new StepwellError(
    "encryption_key_needed",
    `The database ${store.label} is encrypted, and ${problem}. Give its key in encryptionKeys or STEPWELL_ENCRYPTION_KEYS.`,
  );
}

export class Keyring {
  /** Oldest first. New data is written under the last. */
  dataKeys: string[] = [];
  private readonly store: Store;
  /** By fingerprint. */
  private readonly wrappers: Map<string, Buffer>;

  constructor(store: Store, keys: readonly string[]) {
    if (!Array.isArray(keys) || keys.some((key) => typeof key !== "string" || key.length < MIN_KEY_LENGTH)) {
      throw invalid(
        `encryptionKeys must be a list of random texts of at least ${MIN_KEY_LENGTH} characters. Make one with: openssl rand -base64 32`,
      );
    }
    this.store = store;
    this.wrappers = new Map(
      keys.map((key) => [derive(key, "fingerprint").toString("hex", 0, 8), derive(key, "wrap")]),
    );
  }

  /** Gives the record's version, and the fingerprints that it is wrapped under. */
  async load(): Promise<{ version: string | null; fingerprints: string[] }> {
    const [record] = await this.store.get([KEYRING]);
    if (!record) return { version: null, fingerprints: [] };
    const wrapped = JSON.parse(record.value) as Record<string, string>;
    const [fingerprint, key] = [...this.wrappers].find(([known]) => wrapped[known]) ?? [];
    if (!fingerprint || !key) throw wrongKey(this.store, true);
    this.dataKeys = JSON.parse(unseal(key, wrapped[fingerprint] as string, KEYRING.space));
    return { version: record.version, fingerprints: Object.keys(wrapped) };
  }

  /** With `rotate`, makes the given keys exactly those that open the store. */
  async open(rotate: boolean): Promise<void> {
    for (;;) {
      const { version, fingerprints } = await this.load();
      const retired = fingerprints.some((fingerprint) => !this.wrappers.has(fingerprint));
      if (version !== null && (!rotate || (!retired && fingerprints.length === this.wrappers.size))) return;
      // A retired key, with an old copy of the store, must not open what is written from now on.
      if (retired || version === null)
        this.dataKeys = [...(version === null ? [] : this.dataKeys), randomBytes(32).toString("base64")];
      const wrap = (key: Buffer) =>
        seal(key, randomBytes(NONCE_BYTES), JSON.stringify(this.dataKeys), KEYRING.space);
      const value = JSON.stringify(
        Object.fromEntries([...this.wrappers].map(([fingerprint, key]) => [fingerprint, wrap(key)])),
      );
      const [landed] = await this.store.commit([
        { token: randomBytes(8).toString("hex"), records: [{ ...KEYRING, value, expect: version }] },
      ]);
      if (landed) return;
    }
  }
}
