import type { Approval, Decision } from "../../../src/engine/api/approvals.ts";
import { api } from "../api/client.ts";
import { useCommand } from "../api/command.ts";
import { SchemaField, TextField } from "../forms/Fields.tsx";
import { fieldOf, readField, textIn } from "../forms/schema.ts";
import { Link, to } from "../shell/router.tsx";
import { useMay } from "../shell/session.ts";
import { Button } from "../ui/Button.tsx";
import { Refusal } from "../ui/Notices.tsx";
import { Ago, Countdown } from "../ui/Time.tsx";
import { toast } from "../ui/Toasts.tsx";
import { Details } from "./Details.tsx";
import { Permission } from "./Permission.tsx";
import { useRefusal } from "./useInbox.ts";

const WORDS = {
  approval: { label: "Approval", yes: "Approve", no: "Reject", approved: "Approved", rejected: "Rejected" },
  question: { label: "Question", yes: "Reply", no: "Decline", approved: "Answered", rejected: "Declined" },
  permission: { label: "Permission", yes: "Allow", no: "Deny", approved: "Allowed", rejected: "Denied" },
};

function Answer({ request: { approvalId, kind, schema }, title }: { request: Approval; title: string }) {
  const { run, busy, error } = useCommand();
  const words = WORDS[kind];
  const field = schema && fieldOf(schema, "value", "Your answer", true);
  const decide = (decision: Decision["decision"], element: HTMLFormElement) => {
    if (decision === "approved" && !element.reportValidity()) return;
    const form = new FormData(element);
    void run(async () => {
      const value = field && decision === "approved" ? readField(field, form) : undefined;
      await api.approvals.decide(approvalId, { decision, note: textIn(form, "note"), value });
      toast(`${words[decision]}: ${title}`);
    });
  };
  // Neither button submits the form, so that Enter in a note decides nothing.
  return (
    <form className="stack" onSubmit={(event) => event.preventDefault()}>
      {field && <SchemaField field={field} />}
      <TextField label="Note" name="note" />
      <Refusal error={error} />
      <div className="actions end decide">
        <Button
          icon="cross"
          disabled={busy}
          onClick={({ currentTarget }) => decide("rejected", currentTarget.form as HTMLFormElement)}
        >
          {words.no}
        </Button>
        <Button
          icon="check"
          tone="primary"
          disabled={busy}
          onClick={({ currentTarget }) => decide("approved", currentTarget.form as HTMLFormElement)}
        >
          {words.yes}
        </Button>
      </div>
    </form>
  );
}

export function Request({ request }: { request: Approval }) {
  const { kind, name, workflow, runId, details, approvers, openedAt, expiresAt } = request;
  const { agent, ...asked } = Object(details);
  const title =
    kind === "approval" ? name : `${agent} ${kind === "question" ? "has a question" : "asks for permission"}`;
  const refusal = useRefusal()(request);
  return (
    <article className="card request" aria-label={title}>
      <header>
        <p className="actions muted">
          <span className={`status tone-${kind === "approval" ? "held" : "busy"}`}>{WORDS[kind].label}</span>
          <span className="grow clip">
            {useMay("read") ? <Link href={to.run(runId, { op: request.op })}>{workflow}</Link> : workflow}
          </span>
          <Ago at={openedAt} />
        </p>
        <h2>{title}</h2>
      </header>
      {kind === "permission" ? (
        <Permission action={asked} />
      ) : (
        <Details value={kind === "approval" ? details : asked.question} />
      )}
      {(approvers || expiresAt) && (
        <p className="muted">
          {approvers && `Put to ${approvers.join(", ")}. `}
          {expiresAt && (
            <>
              Expires <Countdown until={expiresAt} />.
            </>
          )}
        </p>
      )}
      {refusal ? <p className="note tone-calm">{refusal}</p> : <Answer request={request} title={title} />}
    </article>
  );
}
