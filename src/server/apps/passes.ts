// A pass lets a command that holds the database make one request of an app's node, as its own caller.
import { randomBytes } from "node:crypto";
import type { Site } from "../../apps/site.ts";
import { EXPIRING_SPACE } from "../../engine/chores/chores.ts";
import type { Core } from "../../engine/core.ts";
import { MINUTE_MS } from "../../values/units.ts";
import type { Caller } from "../caller.ts";
import { grantId } from "../people/grants.ts";

/** Like every header of this prefix, it never reaches the app. */
export const PASS_HEADER = "x-wirl-pass";

const PASS_MS = MINUTE_MS;

const idOf = ({ scope }: Site, secret: string) => ({
  space: EXPIRING_SPACE,
  key: grantId("pass", `${scope} ${secret}`),
});

export async function issuePass(core: Core, site: Site, { project, scopes, who }: Caller): Promise<string> {
  const secret = randomBytes(32).toString("base64url");
  const dueAt = core.clock.now() + PASS_MS;
  const value = JSON.stringify({ caller: { project, scopes, who }, expiresAt: dueAt });
  await core.committer.write([{ ...idOf(site, secret), value, dueAt }]);
  return secret;
}

export async function spendPass(core: Core, site: Site, secret?: string): Promise<Caller | undefined> {
  const record = secret && (await core.reader.record(idOf(site, secret)));
  if (!record) return undefined;
  const { caller, expiresAt } = JSON.parse(record.value) as { caller: Caller; expiresAt: number };
  const spent = { space: record.space, key: record.key, expect: record.version };
  return core.clock.now() < expiresAt && (await core.committer.write([spent])) ? caller : undefined;
}
