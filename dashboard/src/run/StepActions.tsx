import type { Run } from "../../../src/values/run.ts";
import { api } from "../api/client.ts";
import { useCommand } from "../api/command.ts";
import { SchemaField } from "../forms/Fields.tsx";
import { jsonField, readField } from "../forms/schema.ts";
import { Link } from "../shell/router.tsx";
import { useMay, useSession } from "../shell/session.ts";
import { Button } from "../ui/Button.tsx";
import { CommandButton } from "../ui/Dialog.tsx";
import { Refusal } from "../ui/Notices.tsx";
import type { Operation } from "./history.ts";
import { Fork, Retry, SendEvent } from "./RunActions.tsx";

const OUTPUT = jsonField("output", "Result");

function DevActions({ run, operation: { id: op, kind, name, status } }: { run: Run; operation: Operation }) {
  const skip = useCommand();
  const supply = (form: FormData) =>
    api.call("supply_step", { run: run.runId, op, output: readField(OUTPUT, form) });
  return (
    <>
      {(status === "sleeping" || status === "retrying") && (
        <Button
          icon="play"
          disabled={skip.busy}
          onClick={() => skip.run(() => api.call("skip_sleep", { run: run.runId, op }))}
        >
          {status === "sleeping" ? "Skip the sleep" : "Retry now"}
        </Button>
      )}
      {kind === "step" && (
        <CommandButton
          label="Supply a result"
          icon="check"
          title={`Supply the result of ${name}`}
          confirm="Supply"
          command={supply}
        >
          <SchemaField field={OUTPUT} />
        </CommandButton>
      )}
      <Refusal error={skip.error} />
    </>
  );
}

export function StepActions({ run, operation }: { run: Run; operation: Operation }) {
  const { dev } = useSession();
  const { kind, opened, closed, status, voided, undoes } = operation;
  if (!useMay("execute") || voided || undoes) return null;
  const waits = !run.endedAt && status === "waiting";
  const signalled = kind === "wait" && !opened.request;
  return (
    <div className="actions">
      {run.endedAt && <Retry run={run} from={operation} />}
      {(run.endedAt || closed) && <Fork run={run} from={operation} />}
      {waits && signalled && <SendEvent run={run} event={opened.event as string} />}
      {waits && !signalled && (
        <Link className="button" href={`inbox?run=${run.runId}`}>
          Answer in the inbox
        </Link>
      )}
      {dev && !run.endedAt && !closed && <DevActions run={run} operation={operation} />}
    </div>
  );
}
