import type { AppView } from "../../../src/server/operations/apps.ts";
import { api } from "../api/client.ts";
import { TextField } from "../forms/Fields.tsx";
import { textIn } from "../forms/schema.ts";
import { CommandButton } from "../ui/Dialog.tsx";
import { Part, Parts } from "./Parts.tsx";

export function Connections({ app: { app, connections } }: { app: AppView }) {
  return (
    <Parts title="Connections">
      {connections.map(({ slug, hosts, kind, hasKey, header }) => (
        <Part key={slug} name={slug} about={`${hosts.join(", ")} · ${hasKey ? "has a key" : "needs a key"}`}>
          {hasKey && (
            <CommandButton
              label="Forget the key"
              title={`Forget the key of ${slug}?`}
              confirm="Forget it"
              danger
              command={() => api.call("remove_connection", { app, slug })}
            >
              <p>The app cannot use this connection until it has a key again.</p>
            </CommandButton>
          )}
          <CommandButton
            label={hasKey ? "Replace the key" : "Add a key"}
            primary={!hasKey}
            title={`The key of ${slug}`}
            confirm="Save"
            command={(form) =>
              api.call("set_connection", {
                app,
                slug,
                secret: textIn(form, "secret"),
                header: textIn(form, "header"),
              })
            }
          >
            <TextField
              label="Key"
              name="secret"
              type="password"
              hint={`It is sent only to ${hosts.join(", ")}, and never shown again.`}
              required
            />
            {kind === "http_header" && (
              <TextField label="Header" name="header" defaultValue={header ?? ""} required />
            )}
          </CommandButton>
        </Part>
      ))}
    </Parts>
  );
}
