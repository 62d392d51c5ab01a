import type { RunOverview } from "../../../src/server/operations/overviews.ts";
import { messageOf } from "../../../src/values/errors.ts";
import type { Run } from "../../../src/values/run.ts";
import { api } from "../api/client.ts";
import { refreshAll } from "../api/query.ts";
import { Checkbox, SchemaField, TextField } from "../forms/Fields.tsx";
import { jsonField, readField, textIn } from "../forms/schema.ts";
import { navigate, to } from "../shell/router.tsx";
import { useMay } from "../shell/session.ts";
import { Button } from "../ui/Button.tsx";
import { CommandButton } from "../ui/Dialog.tsx";
import { toast } from "../ui/Toasts.tsx";
import type { Operation } from "./history.ts";

const PAYLOAD = jsonField("payload", "Payload");

const OUTCOMES = {
  delivered: "The event was delivered.",
  buffered: "No wait wants the event yet, so the run keeps it until one does.",
  duplicate: "The run has had this event already.",
};

export function SendEvent({ run, event }: { run: Run; event?: string }) {
  const send = async (form: FormData) => {
    const signal = { event: textIn(form, "event") ?? "", payload: readField(PAYLOAD, form) };
    toast(OUTCOMES[(await api.runs.signal(run.runId, signal)).outcome]);
  };
  return (
    <CommandButton label="Send event" icon="send" title="Send an event" confirm="Send" command={send}>
      <TextField label="Event" name="event" defaultValue={event} required />
      <SchemaField field={PAYLOAD} />
    </CommandButton>
  );
}

export function CancelFields() {
  return (
    <>
      <TextField label="Reason" name="reason" />
      <Checkbox name="rollback" label="Run the steps' rollback handlers first" />
    </>
  );
}

export const cancelOptions = (form: FormData) => ({
  reason: textIn(form, "reason"),
  rollback: form.has("rollback"),
});

export function Retry({ run, from }: { run: Run; from?: Operation }) {
  return (
    <CommandButton
      label={from ? "Retry from here" : "Retry"}
      icon="retry"
      primary
      title={from ? `Retry from ${from.name}?` : "Retry this run?"}
      confirm="Retry"
      command={() => api.runs.retry(run.runId, { from: from?.id })}
    >
      <p>
        {from ? "This step and those after it run again." : "It goes on from where it went wrong."} Earlier
        steps keep their results.
      </p>
    </CommandButton>
  );
}

export function Fork({ run, from }: { run: Run; from?: Operation }) {
  const fork = async (form: FormData) => {
    const version = Number(form.get("version")) || undefined;
    navigate(to.run((await api.runs.fork(run.runId, { from: from?.id, version })).runId));
  };
  return (
    <CommandButton
      label={from ? "Fork from here" : "Fork"}
      icon="fork"
      title="Fork this run?"
      confirm="Fork"
      command={fork}
    >
      <p>
        A new run takes the results from before {from?.name ?? "the point where this one went wrong"}, and
        runs the rest. This run stays as it is.
      </p>
      <TextField label="Version" name="version" type="number" min={1} placeholder={String(run.version)} />
    </CommandButton>
  );
}

export function RunActions({ overview: { run, awaitedEvents } }: { overview: RunOverview }) {
  if (!useMay("execute")) return null;
  if (run.status === "succeeded") return null;
  if (run.endedAt)
    return (
      <>
        <Fork run={run} />
        <Retry run={run} />
      </>
    );
  const paused = run.phase === "paused";
  const hold = () =>
    api.runs[paused ? "resume" : "pause"](run.runId).then(refreshAll, (error) => toast(messageOf(error)));
  return (
    <>
      <SendEvent run={run} event={awaitedEvents[0]} />
      <Button icon={paused ? "play" : "pause"} onClick={hold}>
        {paused ? "Resume" : "Pause"}
      </Button>
      <CommandButton
        label="Cancel"
        icon="stop"
        title="Cancel this run?"
        confirm="Cancel the run"
        danger
        command={(form) => api.runs.cancel(run.runId, cancelOptions(form))}
      >
        <p>Its steps are aborted, and its children are cancelled too.</p>
        <CancelFields />
      </CommandButton>
    </>
  );
}
