import type { BulkResult, RunFilter } from "../../../src/engine/api/types.ts";
import { messageOf } from "../../../src/values/errors.ts";
import { api } from "../api/client.ts";
import { CancelFields, cancelOptions } from "../run/RunActions.tsx";
import { CommandButton } from "../ui/Dialog.tsx";
import { plural } from "../ui/format.ts";
import { toast } from "../ui/Toasts.tsx";
import type { Selection } from "./RunsTable.tsx";

type Outcome = { count: number; refused: Pick<BulkResult["refused"][number], "message">[] };

async function onEach(ids: ReadonlySet<string>, command: (id: string) => Promise<unknown>): Promise<Outcome> {
  const results = await Promise.allSettled([...ids].map(command));
  const refused = results.flatMap((result) =>
    result.status === "rejected" ? { message: messageOf(result.reason) } : [],
  );
  return { count: ids.size - refused.length, refused };
}

function describe({ workflow, status, phase }: RunFilter): string {
  return `every ${(phase ?? status)?.replace("_", " ")} run of ${workflow ?? "any workflow"}`;
}

/** Acts on the selected runs or, when none is, on all that fit the filter. */
export function BulkActions({ filter, selection }: { filter: RunFilter; selection: Selection }) {
  const { ids } = selection;
  const chosen = ids.size > 0;
  const which = chosen ? plural(ids.size, "run") : describe(filter);
  const amount = chosen ? ids.size : "all";
  const report = (done: string, { count, refused }: Outcome) => {
    const refusals = refused[0] ? ` ${refused.length} refused: ${refused[0].message}` : "";
    toast(`${done} ${plural(count, "run")}.${refusals}`);
    selection.set(new Set());
  };
  const cancel = async (form: FormData) => {
    const options = cancelOptions(form);
    report(
      "Cancelled",
      await (chosen
        ? onEach(ids, (id) => api.runs.cancel(id, options))
        : api.runs.cancelMany(filter, options)),
    );
  };
  const retry = async () =>
    report("Retried", await (chosen ? onEach(ids, (id) => api.runs.retry(id)) : api.runs.retryMany(filter)));
  const { status } = filter;
  return (
    <>
      {(chosen || status === "running") && (
        <CommandButton
          label={`Cancel ${amount}`}
          icon="stop"
          title={`Cancel ${which}?`}
          confirm="Cancel them"
          danger
          command={cancel}
        >
          <CancelFields />
        </CommandButton>
      )}
      {(chosen || (status && status !== "running" && status !== "succeeded")) && (
        <CommandButton
          label={`Retry ${amount}`}
          icon="retry"
          title={`Retry ${which}?`}
          confirm="Retry them"
          command={retry}
        >
          <p>Each goes on from where it went wrong. Earlier steps keep their results.</p>
        </CommandButton>
      )}
    </>
  );
}
