import type { FlowRun } from "../../../src/flows/views.ts";
import { api } from "../api/client.ts";
import { useQuery } from "../api/query.ts";
import { SchemaField, TextField } from "../forms/Fields.tsx";
import { jsonField, readField, textIn } from "../forms/schema.ts";
import { Link, navigate, to } from "../shell/router.tsx";
import { useMay } from "../shell/session.ts";
import { CommandButton } from "../ui/Dialog.tsx";
import { Status } from "../ui/Status.tsx";
import { Ago } from "../ui/Time.tsx";
import { Parts } from "./Parts.tsx";

const SHOWN = 10;
const INPUT = jsonField("input", "Input");
/** The flows' own words for what the rest of the dashboard calls otherwise. */
const STANDINGS: Record<string, string> = { starting: "queued", done: "succeeded" };

export interface Rollback {
  fromVersion: number;
  count: number;
  runs: string[];
}

export function StartFlow({ app, flow }: { app: string; flow: string }) {
  const start = async (form: FormData) => {
    const given = { app, flow, input: readField(INPUT, form), key: textIn(form, "key") };
    navigate(to.run((await api.call<{ run: string }>("start_flow", given)).run));
  };
  if (!useMay("execute")) return null;
  return (
    <CommandButton label="Start a run" icon="play" title={`Start ${flow}`} confirm="Start" command={start}>
      <SchemaField field={INPUT} />
      <TextField label="Key" name="key" hint="A repeat with the same key gives the same run." />
    </CommandButton>
  );
}

export function Runs({ app }: { app: string }) {
  const { data } = useQuery([app], () =>
    api.call<{ runs: FlowRun[] }>("list_flow_runs", { app, limit: SHOWN }),
  );
  return (
    <Parts title="Runs">
      {(data?.runs ?? []).map(({ run, flow, key, status, pausedUntil, createdAt }) => (
        <div key={run} className="actions">
          <Status of={pausedUntil ? "paused" : (STANDINGS[status] ?? status)} />
          <Link href={to.run(run)}>{flow}</Link>
          <span className="grow clip mono muted">{key ?? run}</span>
          <span className="muted">
            <Ago at={new Date(createdAt)} />
          </span>
        </div>
      ))}
    </Parts>
  );
}

/** Older code now gets the state that the abandoned version wrote for these. */
export function RunsToCheck({ rollback: { fromVersion, count, runs } }: { rollback: Rollback }) {
  const some = count > SHOWN ? ` (the oldest ${SHOWN} of ${count})` : "";
  return (
    <Parts title={`Unfinished runs that version ${fromVersion} last answered${some}`}>
      {runs.slice(0, SHOWN).map((run) => (
        <div key={run}>
          <Link className="mono" href={to.run(run)}>
            {run}
          </Link>
        </div>
      ))}
    </Parts>
  );
}
