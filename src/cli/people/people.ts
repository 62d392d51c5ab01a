// `stepwell people`. It opens the database itself: no API key can add a person, or get a link to act as one.
import type { Engine } from "../../create-engine.ts";
import { DEFAULT_HOST, DEFAULT_PORT } from "../../server/listen.ts";
import { recordedAddress } from "../../server/people/address.ts";
import { checkLink, createLink } from "../../server/people/links.ts";
import {
  addPerson,
  existingPerson,
  listPeople,
  type Person,
  type Role,
  removePerson,
  setRole,
} from "../../server/people/people.ts";
import { invalid } from "../../values/check.ts";
import type { Duration } from "../../values/duration.ts";
import { relative } from "../describe.ts";
import { withEngine } from "../open.ts";
import type { SharedOptions } from "../options.ts";
import { note, print, printResult } from "../output.ts";
import { printTable } from "../table.ts";

interface LinkFlags extends SharedOptions {
  server?: string;
  expires?: Duration;
}

function withStore<Result>(options: SharedOptions, use: (engine: Engine) => Promise<Result>, create = false) {
  return withEngine({ ...options, project: undefined }, { create }, use);
}

/** For a person who must be there, and in `--project` if that is given. */
function withPerson<Result>(
  email: string,
  options: SharedOptions,
  use: (engine: Engine, person: Person) => Promise<Result>,
) {
  return withStore(options, async (engine) => {
    const { person } = await existingPerson(engine.core, email);
    if ((options.project ?? person.project) !== person.project)
      throw invalid(`${person.email} is in project ${person.project}. Leave out --project.`);
    return use(engine, person);
  });
}

async function linkOptions({ core }: Engine, { server, expires }: LinkFlags) {
  const known = server ?? (process.env.STEPWELL_PUBLIC_URL || (await recordedAddress(core)));
  const options = { url: known ?? `http://${DEFAULT_HOST}:${DEFAULT_PORT}`, expires };
  checkLink(options);
  return options;
}

function printLink(options: SharedOptions, made: Person & { link: string; expiresAt: Date }): void {
  printResult(options, made, () => {
    print(made.link);
    note(`It signs ${made.email} in once, as ${made.role}, and expires ${relative(made.expiresAt)}.`);
  });
}

export async function add(email: string, options: LinkFlags & { role: Role }): Promise<void> {
  const addAndLink = async (engine: Engine) => {
    const linking = await linkOptions(engine, options);
    const person = await addPerson(engine, { email, role: options.role, project: options.project });
    return { ...person, ...(await createLink(engine, email, linking)) };
  };
  printLink(options, await withStore(options, addAndLink, true));
}

export async function link(email: string, options: LinkFlags): Promise<void> {
  const made = await withPerson(email, options, async (engine, person) => ({
    ...person,
    ...(await createLink(engine, email, await linkOptions(engine, options))),
  }));
  printLink(options, made);
}

export async function list(options: SharedOptions): Promise<void> {
  const people = await withStore(options, (engine) => listPeople(engine, { project: options.project }));
  printResult(options, { people }, () => {
    if (people.length === 0)
      return note("There are no people. `stepwell people add EMAIL --role R` adds one.");
    printTable(
      ["EMAIL", "ROLE", "PROJECT"],
      people.map(({ email, role, project }) => [email, role, project]),
    );
  });
}

export async function role(email: string, given: Role, options: SharedOptions): Promise<void> {
  const person = await withPerson(email, options, (engine) => setRole(engine, email, given));
  printResult(options, person, () => print(`${person.email} now has the role ${person.role}.`));
}

export async function remove(email: string, options: SharedOptions): Promise<void> {
  const person = await withPerson(email, options, (engine) => removePerson(engine, email));
  printResult(options, person, () => print(`${person.email} is removed.`));
}
