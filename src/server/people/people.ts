// The people who may sign in. No operation reaches these functions: they take direct access to the store.
import { randomBytes } from "node:crypto";
import type { Engine } from "../../create-engine.ts";
import type { Person as PersonSender } from "../../engine/api/approvals.ts";
import type { Core } from "../../engine/core.ts";
import { checkChoice, checkKeys, checkName, invalid } from "../../values/check.ts";
import { DEFAULT_PROJECT } from "../../values/defaults.ts";
import { quote, StepwellError } from "../../values/errors.ts";
import { Audit } from "../audit.ts";

const PERSON_SPACE = "person";

export const ROLES = ["viewer", "approver", "operator", "admin"] as const;

export type Role = (typeof ROLES)[number];

/** An account at an identity provider. A subject may differ for each of the provider's clients. */
export interface Account {
  issuer: string;
  clientId: string;
  subject: string;
}

export interface Person {
  /** New each time that the address is added, so that removing a person ends their sessions and links for good. */
  id: string;
  email: string;
  role: Role;
  project: string;
  /** The one that they first signed in with. */
  account?: Account;
}

export type HasCore = Pick<Engine, "core">;

/** Only ASCII is folded: the Kelvin sign's lower case is `k`, which would make two addresses one person. */
export const folded = (email: string) => email.trim().replace(/[A-Z]/g, (letter) => letter.toLowerCase());

const EMAIL = /^[^\s\p{C}@<>(),;:"\\]+@[^\s\p{C}@<>(),;:"\\]+$/u;

export function checkEmail(given: unknown): string {
  const email = folded(checkName(given, "The person's address"));
  if (EMAIL.test(email)) return email;
  throw invalid(`${quote(given)} is not a mail address. Give one such as lead@example.test, with no name.`);
}

export const senderOf = ({ email, role }: Pick<Person, "email" | "role">): PersonSender => ({
  via: "person",
  email,
  role,
});

async function read(core: Core, email: string) {
  const record = await core.reader.record({ space: PERSON_SPACE, key: email });
  return record && { person: JSON.parse(record.value) as Person, version: record.version };
}

export async function findPerson(core: Core, email: string): Promise<Person | undefined> {
  const key = folded(email);
  return EMAIL.test(key) ? (await read(core, key))?.person : undefined;
}

export async function existingPerson(core: Core, email: string) {
  core.checkOpen();
  const found = await read(core, checkEmail(email));
  if (found) return found;
  throw new StepwellError(
    "person_not_found",
    `There is no person ${quote(email)}. \`stepwell people add\` adds one.`,
  );
}

export function auditChange(core: Core, action: string, { project, email }: Person): Promise<void> {
  return new Audit(core).note(project, action, { via: "store" }, email).saved();
}

export async function addPerson(
  { core }: HasCore,
  options: { email: string; role: Role; project?: string },
): Promise<Person> {
  core.checkOpen();
  checkKeys(options, "The person", ["email", "role", "project"]);
  const person: Person = {
    id: `usr_${randomBytes(8).toString("hex")}`,
    email: checkEmail(options.email),
    role: checkChoice(options.role, "role", ROLES),
    project: checkName(options.project ?? DEFAULT_PROJECT, "The project's name"),
  };
  const record = { space: PERSON_SPACE, key: person.email, value: JSON.stringify(person), expect: null };
  if (!(await core.committer.write([record]))) {
    throw new StepwellError(
      "name_in_use",
      `${person.email} has been added already. \`stepwell people link\` signs them in, and \`stepwell people role\` changes their role.`,
    );
  }
  await auditChange(core, "add_person", person);
  return person;
}

/** In order of address. Without `project`: every project's. */
export async function listPeople({ core }: HasCore, { project }: { project?: string } = {}) {
  const people: Person[] = [];
  for await (const { value } of core.reader.all({ space: PERSON_SPACE })) people.push(JSON.parse(value));
  return people.filter((person) => project === undefined || person.project === project);
}

/** It holds from the person's next request. */
export async function setRole({ core }: HasCore, email: string, role: Role): Promise<Person> {
  checkChoice(role, "role", ROLES);
  for (;;) {
    const { person: before, version } = await existingPerson(core, email);
    const person = { ...before, role };
    const record = { space: PERSON_SPACE, key: person.email, value: JSON.stringify(person), expect: version };
    if (!(await core.committer.write([record]))) continue;
    await auditChange(core, "set_role", person);
    return person;
  }
}

/**
 * A provider may give an address to someone else, but never a subject. So a person is tied to the account that they
 * first sign in with, and this is false for any other account of that provider.
 */
export async function claimAccount(core: Core, { email }: Person, account: Account): Promise<boolean> {
  for (;;) {
    const { person, version } = await existingPerson(core, email);
    const { issuer, clientId, subject } = person.account ?? {};
    if (issuer === account.issuer && clientId === account.clientId) return subject === account.subject;
    const value = JSON.stringify({ ...person, account });
    if (await core.committer.write([{ space: PERSON_SPACE, key: email, value, expect: version }]))
      return true;
  }
}

export async function removePerson({ core }: HasCore, email: string): Promise<Person> {
  const { person } = await existingPerson(core, email);
  await core.committer.write([{ space: PERSON_SPACE, key: person.email }]);
  await auditChange(core, "remove_person", person);
  return person;
}
