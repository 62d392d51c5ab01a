import type { AppView } from "../../../src/server/operations/apps.ts";
import { api } from "../api/client.ts";
import { useQuery } from "../api/query.ts";
import { Link } from "../shell/router.tsx";
import { plural, words } from "../ui/format.ts";
import { Empty, Loaded } from "../ui/Notices.tsx";
import { Page } from "../ui/Page.tsx";

function AppRow({ app: { app, url, version, visibility, connections } }: { app: AppView }) {
  const keyless = connections.filter(({ hasKey }) => !hasKey).length;
  return (
    <tr>
      <td>
        <Link className="row-link clip" href={`apps/${app}`}>
          {app}
        </Link>
        <span className="clip muted small">{url ?? "No server has taken it up"}</span>
      </td>
      <td>
        {keyless > 0 ? (
          <span className="bad">{plural(keyless, "key")} missing</span>
        ) : (
          connections.length || ""
        )}
      </td>
      <td className="wide">{words(visibility)}</td>
      <td className="figure">{version}</td>
    </tr>
  );
}

export function AppsPage() {
  const listed = useQuery([], () => api.call<{ apps: AppView[] }>("list_apps"), { everyMs: 10_000 });
  return (
    <Page title="Apps">
      <div className="card">
        <Loaded query={listed}>
          {({ apps }) =>
            apps.length === 0 ? (
              <Empty icon="apps" title="No hosted apps">
                <p>
                  An app that is deployed to this project appears here, with its versions and connections.
                </p>
              </Empty>
            ) : (
              <table className="table">
                <thead>
                  <tr>
                    <th>App</th>
                    <th>Connections</th>
                    <th className="wide">Visibility</th>
                    <th className="figure">Version</th>
                  </tr>
                </thead>
                <tbody>
                  {apps.map((app) => (
                    <AppRow key={app.app} app={app} />
                  ))}
                </tbody>
              </table>
            )
          }
        </Loaded>
      </div>
    </Page>
  );
}
