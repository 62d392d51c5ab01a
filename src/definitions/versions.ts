// Stored definitions. A version never changes, and is never deleted.
import type { Core } from "../engine/core.ts";
import { digest } from "../values/digest.ts";
import type { Json } from "../values/json.ts";

/** By project and id, the highest version. */
const HEAD_SPACE = "definition";
const BODY_SPACE = "definition-version";
/** By a digest of the body, its version. */
const DIGEST_SPACE = "definition-digest";

export interface Head {
  id: string;
  version: number;
  description: string | null;
  createdAt: number;
}

export interface Version extends Head {
  body: Json;
}

const prefixOf = (project: string) => `${digest(project)}/`;
const headId = (project: string, id: string) => ({ space: HEAD_SPACE, key: prefixOf(project) + id });
const bodyId = (project: string, id: string, version: number) => ({
  space: BODY_SPACE,
  key: `${digest(project, id)}/${version}`,
});

export async function readHead(core: Core, project: string, id: string): Promise<Head | undefined> {
  const record = await core.reader.record(headId(project, id));
  return record && JSON.parse(record.value);
}

export async function readVersion(
  core: Core,
  project: string,
  id: string,
  version: number,
): Promise<Version | undefined> {
  const record = await core.reader.record(bodyId(project, id, version));
  return record && JSON.parse(record.value);
}

export async function readHeads(
  core: Core,
  project: string,
  after: string | undefined,
  limit: number,
): Promise<Head[]> {
  const prefix = prefixOf(project);
  const records = await core.reader.scan({
    space: HEAD_SPACE,
    prefix,
    after: after && prefix + after,
    limit,
  });
  return records.map(({ value }) => JSON.parse(value));
}

/** Gives the version of the body whose canonical text is `text`, adding one if there is none. */
export async function writeVersion(
  core: Core,
  project: string,
  { id, description, body }: Pick<Version, "id" | "description" | "body">,
  text: string,
): Promise<number> {
  const digestId = { space: DIGEST_SPACE, key: digest(project, id, text) };
  for (;;) {
    const [known, last] = await Promise.all([core.reader.record(digestId), readHead(core, project, id)]);
    if (known) return Number(known.value);
    const head: Head = { id, version: (last?.version ?? 0) + 1, description, createdAt: core.clock.now() };
    // The guards refuse a number that another body took meanwhile, and a second number for this body.
    const landed = await core.committer.write([
      { ...bodyId(project, id, head.version), value: JSON.stringify({ ...head, body }), expect: null },
      { ...digestId, value: String(head.version), expect: null },
      { ...headId(project, id), value: JSON.stringify(head) },
    ]);
    if (landed) return head.version;
  }
}
