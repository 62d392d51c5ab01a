import type { AppView } from "../../../src/server/operations/apps.ts";
import { api } from "../api/client.ts";
import { SchemaField, TextField } from "../forms/Fields.tsx";
import { fieldOf, readField, textIn } from "../forms/schema.ts";
import { CommandButton } from "../ui/Dialog.tsx";

const VISIBILITIES: AppView["visibility"][] = ["private", "org", "public"];

export function Share({ app: { app, visibility, sharedWith } }: { app: AppView }) {
  const choice = fieldOf({ enum: VISIBILITIES, default: visibility }, "visibility", "Visibility", false);
  const share = (form: FormData) => {
    const emails =
      textIn(form, "emails")
        ?.split(/[\s,]+/)
        .filter(Boolean) ?? [];
    const add = emails.filter((email) => !sharedWith.includes(email));
    const remove = sharedWith.filter((email) => !emails.includes(email));
    return api.call("share_app", { app, visibility: readField(choice, form), add, remove });
  };
  return (
    <CommandButton label="Share" icon="person" title={`Who may open ${app}`} confirm="Save" command={share}>
      <SchemaField field={choice} />
      <TextField
        label="Shared with"
        name="emails"
        hint="Mail addresses, with commas between."
        defaultValue={sharedWith.join(", ")}
      />
    </CommandButton>
  );
}
