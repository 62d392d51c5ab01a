import type { WorkflowSummary } from "../../../src/engine/api/workflows.ts";
import { api } from "../api/client.ts";
import { SchemaField, TextField } from "../forms/Fields.tsx";
import { fieldOf, readField, textIn } from "../forms/schema.ts";
import { navigate, to } from "../shell/router.tsx";
import { CommandButton } from "../ui/Dialog.tsx";

export function StartButton({ workflow: { name, inputSchema } }: { workflow: WorkflowSummary }) {
  const input = fieldOf(inputSchema, "input", "Input", Object(inputSchema).type !== undefined);
  const start = async (form: FormData) => {
    const [idempotencyKey, subject, delay] = ["key", "subject", "delay"].map((field) => textIn(form, field));
    const run = await api.runs.start({
      workflow: name,
      input: readField(input, form),
      idempotencyKey,
      subject,
      delay,
    });
    navigate(to.run(run.runId));
  };
  return (
    <CommandButton
      label="Start a run"
      icon="play"
      primary
      title={`Start ${name}`}
      confirm="Start"
      command={start}
    >
      <SchemaField field={input} />
      <details>
        <summary>More options</summary>
        <div className="stack">
          <TextField
            label="Idempotency key"
            name="key"
            hint="A repeat with the same key gives the same run."
          />
          <TextField
            label="Subject"
            name="subject"
            hint="The person whose data the run holds, for erasure."
          />
          <TextField label="Delay" name="delay" placeholder="10m" />
        </div>
      </details>
    </CommandButton>
  );
}
