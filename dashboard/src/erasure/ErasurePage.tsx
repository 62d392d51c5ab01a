import { useState } from "react";
import { api } from "../api/client.ts";
import { TextField } from "../forms/Fields.tsx";
import { textIn } from "../forms/schema.ts";
import { Button } from "../ui/Button.tsx";
import { CommandDialog } from "../ui/Dialog.tsx";
import { number } from "../ui/format.ts";
import { Facts, Page } from "../ui/Page.tsx";

type Erasure = Awaited<ReturnType<typeof api.subjects.erase>>;

export function ErasurePage() {
  const [subject, setSubject] = useState<string>();
  const [done, setDone] = useState<Erasure>();
  return (
    <Page title="Erasure" size="narrow">
      <form
        className="card padded stack"
        onSubmit={(event) => {
          event.preventDefault();
          setDone(undefined);
          setSubject(textIn(new FormData(event.currentTarget), "subject"));
        }}
      >
        <p>
          Deletes a person's ended runs, with their logs, streams, transcripts and spans, and the parked
          events about them. Unfinished runs are left, and named.
        </p>
        <TextField
          label="Subject"
          name="subject"
          hint="As it was given when the runs were started."
          required
        />
        <div className="actions end">
          <Button type="submit" icon="erasure">
            Erase…
          </Button>
        </div>
      </form>
      {done && (
        <div className="card padded stack totals" role="status">
          <Facts
            of={{
              "Runs erased": number(done.runsErased),
              "Runs in flight": number(done.runsInFlight),
              "Events erased": number(done.eventsErased),
            }}
          />
          <p>{done.note}</p>
        </div>
      )}
      {subject && (
        <CommandDialog
          title={`Erase the data of ${subject}?`}
          confirm="Erase for good"
          danger
          command={async () => setDone(await api.subjects.erase(subject))}
          onClose={() => setSubject(undefined)}
        >
          <p>This cannot be undone.</p>
        </CommandDialog>
      )}
    </Page>
  );
}
