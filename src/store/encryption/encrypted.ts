// Encrypts journals, snapshots and record values on their way to any store.
import { randomBytes } from "node:crypto";
import { StepwellError } from "../../values/errors.ts";
import type { Chunk, RecordId, Statements, Store, StoredRecord, Write } from "../store.ts";
import { derive, KEYRING, Keyring, NONCE_BYTES, seal, unseal, wrongKey } from "./keyring.ts";

/** No plain text begins with it, so data from before encryption was turned on still reads. */
const MARK = "\u0001";
const MAX_CACHED_KEYS = 10_000;

const recordPlace = ({ space, key }: RecordId) => `${space}\n${key}`;

/** Each process writes under a key of its own, derived from a data key, so a counter is a safe nonce. */
class Cipher {
  private readonly keyring: Keyring;
  private readonly salt = randomBytes(16).toString("base64url");
  private readonly nonce = Buffer.alloc(NONCE_BYTES);
  private count = 0;
  private readonly keys = new Map<string, Buffer>();

  constructor(keyring: Keyring) {
    this.keyring = keyring;
  }

  encrypt(text: string, place: string): string {
    if (text === "") return text;
    const name = `${this.keyring.dataKeys.length - 1}.${this.salt}`;
    this.nonce.writeUIntBE(this.count++, 0, 6);
    return `${MARK}${name}:${seal(this.keyNamed(name) as Buffer, this.nonce, text, place)}`;
  }

  async decrypt(text: string, place: string): Promise<string> {
    if (text[0] !== MARK) return text;
    const end = text.indexOf(":");
    const name = text.slice(1, end);
    // Another node has added a data key.
    if (!this.keyNamed(name)) await this.keyring.load();
    try {
      return unseal(this.keyNamed(name) as Buffer, text.slice(end + 1), place);
    } catch (cause) {
      throw new StepwellError(
        "store_failed",
        "Stored data does not decrypt: it was damaged or altered. Restore the database from a backup.",
        { cause },
      );
    }
  }

  private keyNamed(name: string): Buffer | undefined {
    if (this.keys.has(name)) return this.keys.get(name);
    const dataKey = this.keyring.dataKeys[Number.parseInt(name, 10)];
    if (dataKey === undefined) return undefined;
    if (this.keys.size >= MAX_CACHED_KEYS) this.keys.clear();
    return this.keys.set(name, derive(dataKey, name)).get(name);
  }
}

function encryptWrite(cipher: Cipher, { token, run, records }: Write): Write {
  const hide = (text: string | undefined, place: string) => text && cipher.encrypt(text, place);
  return {
    token,
    run: run && {
      ...run,
      text: hide(run.text, run.runId),
      snapshot: run.snapshot && { ...run.snapshot, text: cipher.encrypt(run.snapshot.text, run.runId) },
    },
    records: records.map((record) => ({ ...record, value: hide(record.value, recordPlace(record)) })),
  };
}

export function keysInEnvironment(): string[] {
  return process.env.STEPWELL_ENCRYPTION_KEYS?.match(/[^,\s]+/g) ?? [];
}

/**
 * Gives `store` itself when it needs no keys. Only a node rotates them, since a command may be given just
 * one; and a command that is passing by never turns encryption on.
 */
export async function encrypted(
  store: Store,
  keys: readonly string[],
  role: "node" | "runner" | "passing",
): Promise<Store> {
  const keyring = new Keyring(store, keys);
  const [existing] = await store.get([KEYRING]);
  if (keys.length === 0 && existing) throw wrongKey(store, false);
  if (keys.length === 0 || (!existing && role === "passing")) return store;
  await keyring.open(role === "node");
  const cipher = new Cipher(keyring);
  const record = async (stored: StoredRecord) => ({
    ...stored,
    value: await cipher.decrypt(stored.value, recordPlace(stored)),
  });
  const through = (store: Statements): Statements => ({
    commit: (writes) => store.commit(writes.map((write) => encryptWrite(cipher, write))),
    get: async (ids) => Promise.all((await store.get(ids)).map((stored) => stored && record(stored))),
    scan: async (query) => Promise.all((await store.scan(query)).map(record)),
    scans: async (queries) =>
      Promise.all((await store.scans(queries)).map((page) => Promise.all(page.map(record)))),
    async journals(queries) {
      const journals = (await store.journals(queries)).map(async ({ snapshot, chunks }, index) => {
        const chunk = async ({ seq, text }: Chunk) => ({
          seq,
          text: await cipher.decrypt(text, queries[index]?.runId ?? ""),
        });
        return {
          snapshot: snapshot && (await chunk(snapshot)),
          chunks: await Promise.all(chunks.map(chunk)),
        };
      });
      return Promise.all(journals);
    },
  });
  const { within } = store;
  const overrides: Partial<Store> = {
    ...through(store),
    async take(query) {
      const taken = await store.take(query);
      return { ...taken, records: await Promise.all(taken.records.map(record)) };
    },
    within: within && ((transaction) => through(within.call(store, transaction))),
  };
  return new Proxy(store, {
    get(target, name: keyof Store) {
      const member = overrides[name] ?? target[name];
      return typeof member === "function" ? member.bind(target) : member;
    },
  });
}
