// What links and sessions share: a secret that stands for a person until a time. Only its hash is stored.
import { hash, randomBytes } from "node:crypto";
import { EXPIRING_SPACE } from "../../engine/chores/chores.ts";
import type { Core } from "../../engine/core.ts";
import { findPerson, type Person } from "./people.ts";

export interface GrantTerms {
  /** It is good only on this host. */
  host?: string;
  /** The id of the session that it ends with. */
  parent?: string;
  /** It was sent in a cookie for HTTPS only. */
  secure?: boolean;
}

export interface Grant extends GrantTerms {
  id: string;
  person: Person;
  expiresAt: number;
  version: string;
}

type Stored = GrantTerms & { email: string; personId: string; expiresAt: number };
type Kind = "link" | "session" | "pass";

export const grantId = (kind: Kind, secret: string) => `${kind}/${hash("sha256", secret, "base64url")}`;

export async function grant(core: Core, kind: Kind, person: Person, ttlMs: number, terms: GrantTerms) {
  const secret = randomBytes(32).toString("base64url");
  const expiresAt = core.clock.now() + ttlMs;
  const value = JSON.stringify({
    ...terms,
    email: person.email,
    personId: person.id,
    expiresAt,
  } satisfies Stored);
  await core.committer.write([
    { space: EXPIRING_SPACE, key: grantId(kind, secret), value, dueAt: expiresAt },
  ]);
  return { secret, expiresAt };
}

/** Nothing once it has expired or ended, or its person or its parent is gone. */
export async function findGrant(core: Core, id: string): Promise<Grant | undefined> {
  const record = await core.reader.record({ space: EXPIRING_SPACE, key: id });
  if (!record?.value) return undefined;
  const { email, personId, ...terms } = JSON.parse(record.value) as Stored;
  if (core.clock.now() >= terms.expiresAt) return undefined;
  const person = await findPerson(core, email);
  if (person?.id !== personId || (terms.parent && !(await findGrant(core, terms.parent)))) return undefined;
  return { ...terms, id, person, version: record.version };
}

/** True for the one caller that ended it. */
export async function endGrant(core: Core, { id, version }: Grant): Promise<boolean> {
  const ended = {
    space: EXPIRING_SPACE,
    key: id,
    value: "",
    dueAt: core.clock.now() + 60_000,
    expect: version,
  };
  return (await core.committer.write([ended])) !== undefined;
}
