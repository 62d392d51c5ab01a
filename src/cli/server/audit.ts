// `stepwell audit`.
import { type AuditEntry, type AuditFilter, readAudit } from "../../server/audit.ts";
import { withEither } from "../open.ts";
import type { SharedOptions } from "../options.ts";
import { note, printResult } from "../output.ts";
import { type Cell, printTable } from "../table.ts";

function rowOf({ at, who: { via, ...who }, action, target, outcome }: AuditEntry): Cell[] {
  const name =
    Object.values(who)
      .filter((part) => typeof part === "string")
      .join(" ") || via;
  return [at.toISOString(), name, action, target ?? "", [outcome === "allowed" ? undefined : "red", outcome]];
}

export async function audit(options: SharedOptions & AuditFilter): Promise<void> {
  const { action, target, keyId, cursor, limit } = options;
  const filter = { action, target, keyId, cursor, limit };
  const page = await withEither(
    options,
    (client) => client.audit.list(filter),
    ({ core }, project) => readAudit(core, project, filter),
  );
  printResult(options, page, () => {
    if (page.entries.length > 0)
      printTable(["TIME", "WHO", "ACTION", "TARGET", "OUTCOME"], page.entries.map(rowOf));
    else note("There are no entries.");
    if (page.cursor) note(`For earlier ones, add: --cursor ${page.cursor}`);
  });
}
