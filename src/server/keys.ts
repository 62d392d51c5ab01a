// API keys. Only a key's hash is stored, so the key itself is shown once.
import { hash, randomBytes, timingSafeEqual } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import type { Engine } from "../create-engine.ts";
import type { Core } from "../engine/core.ts";
import { checkChoice, checkKeys, checkName, invalid } from "../values/check.ts";
import { DEFAULT_PROJECT } from "../values/defaults.ts";
import { quote, StepwellError } from "../values/errors.ts";
import { type Authenticator, type Caller, SCOPES, type Scope } from "./caller.ts";

const KEY_SPACE = "api-key";
const BEARER = /^Bearer +(sw_([0-9a-f]{16})_[0-9a-f]{48})$/i;

/** How long a server trusts what it last read of a key. */
export const KEY_CACHE_MS = 500;
const MAX_CACHED_KEYS = 10_000;

export interface KeyInfo {
  keyId: string;
  name: string | null;
  project: string;
  scopes: Scope[];
  createdAt: Date;
  revokedAt: Date | null;
}

export interface KeyOptions {
  scopes: Scope[];
  /** Shown in lists and in the audit log. */
  name?: string;
  /** Default `"default"`. A project exists once something names it. */
  project?: string;
}

interface StoredKey extends Pick<KeyInfo, "keyId" | "name" | "project" | "scopes"> {
  sha256: string;
  createdAt: number;
  revokedAt?: number;
}

type HasCore = Pick<Engine, "core">;

function infoOf({ keyId, name, project, scopes, createdAt, revokedAt }: StoredKey): KeyInfo {
  const times = { createdAt: new Date(createdAt), revokedAt: revokedAt ? new Date(revokedAt) : null };
  return { keyId, name, project, scopes, ...times };
}

async function read(core: Core, keyId: string): Promise<StoredKey | undefined> {
  const record = await core.reader.record({ space: KEY_SPACE, key: keyId });
  return record && JSON.parse(record.value);
}

function save(core: Core, key: StoredKey): Promise<unknown> {
  core.checkOpen();
  return core.committer.write([{ space: KEY_SPACE, key: key.keyId, value: JSON.stringify(key) }]);
}

export async function createKey(
  { core }: HasCore,
  options: KeyOptions,
): Promise<KeyInfo & { apiKey: string }> {
  checkKeys(options, "The key's options", ["scopes", "name", "project"]);
  const { scopes, name, project = DEFAULT_PROJECT } = options;
  if (!Array.isArray(scopes) || scopes.length === 0)
    throw invalid(`scopes is ${quote(scopes)}. Give one or more of: ${SCOPES.join(", ")}.`);
  const id = randomBytes(8).toString("hex");
  const apiKey = `sw_${id}_${randomBytes(24).toString("hex")}`;
  const key: StoredKey = {
    keyId: `key_${id}`,
    name: name === undefined ? null : checkName(name, "The key's name"),
    project: checkName(project, "The project's name"),
    scopes: [...new Set(scopes.map((scope) => checkChoice(scope, "scope", SCOPES)))],
    sha256: hash("sha256", apiKey),
    createdAt: core.clock.now(),
  };
  await save(core, key);
  return { apiKey, ...infoOf(key) };
}

/** Oldest first, revoked ones included. Without `project`: every project's. */
export async function listKeys(
  { core }: HasCore,
  { project }: { project?: string } = {},
): Promise<KeyInfo[]> {
  const keys: StoredKey[] = [];
  for await (const { value } of core.reader.all({ space: KEY_SPACE })) keys.push(JSON.parse(value));
  return keys
    .filter((key) => project === undefined || key.project === project)
    .sort((a, b) => a.createdAt - b.createdAt)
    .map(infoOf);
}

/** Once this resolves, no server takes the key for a new request. With `project`, the key must be in it. */
export async function revokeKey(
  { core }: HasCore,
  keyId: string,
  { project }: { project?: string } = {},
): Promise<KeyInfo> {
  const key = await read(core, checkName(keyId, "The key's id"));
  if (!key || (project !== undefined && key.project !== project)) {
    // What was given is not repeated, since it may be the key itself.
    throw new StepwellError(
      "key_not_found",
      "There is no such key. Give an id from the list of keys (key_…).",
    );
  }
  key.revokedAt ??= core.clock.now();
  await save(core, key);
  await sleep(KEY_CACHE_MS + 5);
  return infoOf(key);
}

/** Takes `Authorization: Bearer <key>`. */
export function keyAuthenticator(core: Core): Authenticator {
  const cache = new Map<string, { until: number; caller: Promise<Caller | undefined> }>();

  async function load(authorization: string): Promise<Caller | undefined> {
    const [, apiKey, id] = BEARER.exec(authorization) ?? [];
    const key = apiKey && (await read(core, `key_${id}`));
    if (!key || !timingSafeEqual(Buffer.from(key.sha256, "hex"), hash("sha256", apiKey, "buffer"))) return;
    const { keyId, name, project, scopes, revokedAt } = key;
    const caller: Caller = {
      project,
      scopes,
      who: { via: "key", keyId, name },
      renew: () => find(authorization),
    };
    if (revokedAt)
      caller.refusal = new StepwellError("unauthorized", "This API key was revoked. Use another.");
    return caller;
  }

  function find(authorization: string): Promise<Caller | undefined> {
    const now = performance.now();
    const cached = cache.get(authorization);
    if (cached && now < cached.until) return cached.caller;
    if (cache.size >= MAX_CACHED_KEYS) cache.clear();
    const caller = load(authorization);
    cache.set(authorization, { until: now + KEY_CACHE_MS, caller });
    // Only known keys stay, so that strangers cannot crowd them out.
    const forget = () => cache.delete(authorization);
    caller.then((found) => found || forget(), forget);
    return caller;
  }

  return ({ header }) => {
    const authorization = header("authorization");
    return authorization === undefined ? undefined : find(authorization);
  };
}
