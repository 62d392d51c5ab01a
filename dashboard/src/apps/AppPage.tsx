import { useState } from "react";
import type { AppView } from "../../../src/server/operations/apps.ts";
import { api } from "../api/client.ts";
import { useQuery } from "../api/query.ts";
import { Link, to } from "../shell/router.tsx";
import { useMay } from "../shell/session.ts";
import { CommandButton } from "../ui/Dialog.tsx";
import { words } from "../ui/format.ts";
import { Loaded } from "../ui/Notices.tsx";
import { Facts, Page } from "../ui/Page.tsx";
import { Ago } from "../ui/Time.tsx";
import { toast } from "../ui/Toasts.tsx";
import { Counts } from "../workflows/Counts.tsx";
import { Connections } from "./Connections.tsx";
import { Part, Parts } from "./Parts.tsx";
import { type Rollback, Runs, RunsToCheck, StartFlow } from "./Runs.tsx";
import { Share } from "./Share.tsx";

function Versions({
  app: { app, version: live, versions },
  onRollback,
}: {
  app: AppView;
  onRollback(done: Rollback): void;
}) {
  const rollBack = async (version: number) => {
    onRollback(await api.call<Rollback>("rollback_app", { app, version }));
    toast(`Version ${version} is live.`);
  };
  return (
    <Parts title="Versions">
      {versions
        .toSorted((a, b) => b.version - a.version)
        .map(({ version, deployedAt }) => (
          <Part
            key={version}
            name={`Version ${version}${version === live ? " (live)" : ""}`}
            about={<Ago at={deployedAt} />}
          >
            {version !== live && (
              <CommandButton
                label="Make it live"
                title={`Make version ${version} live?`}
                confirm="Make it live"
                command={() => rollBack(version)}
              >
                <p>Unfinished runs take their next step on it.</p>
              </CommandButton>
            )}
          </Part>
        ))}
    </Parts>
  );
}

function Previews({ app: { app, previews } }: { app: AppView }) {
  return (
    <Parts title="Previews">
      {previews.map(({ name, url, expiresAt }) => (
        <Part
          key={name}
          name={url ? <a href={url}>{name}</a> : name}
          about={
            <>
              Expires <Ago at={expiresAt} />
            </>
          }
        >
          <CommandButton
            label="Remove"
            title={`Remove the preview ${name}?`}
            confirm="Remove it"
            danger
            command={() => api.call("remove_preview", { app, preview: name })}
          >
            <p>Its database is deleted, and its runs are cancelled.</p>
          </CommandButton>
        </Part>
      ))}
    </Parts>
  );
}

function Overview({ app }: { app: AppView }) {
  const { url, node, owner, visibility, sharedWith, flows, schedules } = app;
  const [rollback, setRollback] = useState<Rollback>();
  return (
    <>
      <Facts
        of={{
          Address: url && <a href={url}>{url}</a>,
          Machine: node,
          Owner: owner,
          Visibility: words(visibility),
          "Shared with": sharedWith.join(", "),
        }}
      />
      <Connections app={app} />
      <Parts title="Flows">
        {flows.map(({ name }) => {
          const workflow = `${app.app}/${name}`;
          const crons = schedules.filter(({ flow }) => flow === name).map(({ cron }) => cron);
          return (
            <div key={name} className="actions">
              <Link href={to.runs({ workflow })}>{name}</Link>
              <code className="grow muted">{crons.join(", ")}</code>
              <Counts workflow={workflow} brief />
              <StartFlow app={app.app} flow={name} />
            </div>
          );
        })}
      </Parts>
      <Runs app={app.app} />
      <Previews app={app} />
      <Versions app={app} onRollback={setRollback} />
      {rollback && <RunsToCheck rollback={rollback} />}
    </>
  );
}

export function AppPage({ name }: { name: string }) {
  const app = useQuery([name], () => api.call<AppView>("get_app", { app: name }), { everyMs: 10_000 });
  return (
    <Page
      title={name}
      under={{ href: "apps", label: "Apps" }}
      size="narrow"
      actions={useMay("admin") && app.data && <Share app={app.data} />}
    >
      <Loaded query={app}>{(data) => <Overview app={data} />}</Loaded>
    </Page>
  );
}
