// `stepwell keys`.
import type { Scope } from "../../server/caller.ts";
import { createKey, listKeys, revokeKey } from "../../server/keys.ts";
import { relative } from "../describe.ts";
import { withEither } from "../open.ts";
import type { SharedOptions } from "../options.ts";
import { note, print, printResult } from "../output.ts";
import { printTable } from "../table.ts";

export async function create(options: SharedOptions & { scope: Scope[]; name?: string }): Promise<void> {
  const { scope: scopes, name } = options;
  const key = await withEither(
    options,
    ({ keys }) => keys.create({ scopes, name }),
    (engine, project) => createKey(engine, { scopes, name, project }),
    { create: true },
  );
  printResult(options, key, () => {
    print(key.apiKey);
    note(
      `This is ${key.keyId} (${key.scopes.join(", ")}) of project ${key.project}. It will not be shown again.`,
    );
  });
}

export async function list(options: SharedOptions): Promise<void> {
  const keys = await withEither(
    options,
    (client) => client.keys.list(),
    (engine) => listKeys(engine, { project: options.project }),
  );
  printResult(options, { keys }, () => {
    if (keys.length === 0) return note("There are no keys. `stepwell keys create --scope S` makes one.");
    const rows = keys.map(({ keyId, name, project, scopes, createdAt, revokedAt }) => [
      ...[keyId, name ?? "", project, scopes.join(","), relative(createdAt)],
      revokedAt ? relative(revokedAt) : "",
    ]);
    printTable(["ID", "NAME", "PROJECT", "SCOPES", "CREATED", "REVOKED"], rows);
  });
}

export async function revoke(id: string, options: SharedOptions): Promise<void> {
  const key = await withEither(
    options,
    ({ keys }) => keys.revoke(id),
    (engine) => revokeKey(engine, id, { project: options.project }),
  );
  printResult(options, key, () => print(`${key.keyId} is revoked.`));
}
