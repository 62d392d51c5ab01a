import { readMe, switchKey } from "../api/client.ts";
import { useCommand } from "../api/command.ts";
import { TextField } from "../forms/Fields.tsx";
import { Button } from "../ui/Button.tsx";
import { Refusal } from "../ui/Notices.tsx";
import logo from "./logo.svg";
import type { Me } from "./session.ts";

function KeyForm() {
  const { run, busy, error } = useCommand();
  const signIn = async (key: string) => {
    if (!(await readMe(key)).who) throw new Error("That key is unknown, or has been revoked.");
    switchKey(key);
  };
  return (
    <form
      className="stack"
      onSubmit={(event) => {
        event.preventDefault();
        const key = String(new FormData(event.currentTarget).get("key"));
        void run(() => signIn(key));
      }}
    >
      <TextField
        label="API key"
        name="key"
        type="password"
        hint="It is kept until this tab closes. A key cannot decide approvals."
        required
      />
      <Refusal error={error} />
      <Button type="submit" disabled={busy}>
        Continue
      </Button>
    </form>
  );
}

export function SignIn({ me: { oidc, dev } }: { me: Me }) {
  return (
    <main className="sign-in">
      <title>Sign in · Stepwell</title>
      <div className="card padded stack">
        <img src={logo} alt="" width={40} height={40} />
        <h1>Sign in to Stepwell</h1>
        {oidc && (
          <a
            className="button primary"
            href={`auth/oidc?next=${encodeURIComponent(location.pathname + location.search)}`}
          >
            Sign in with your organization
          </a>
        )}
        <p className="muted">
          {dev
            ? "Open the link that stepwell dev printed, or make another:"
            : `${oidc ? "Or ask" : "Ask"} whoever runs this server for a one-time link:`}
        </p>
        <pre className="code">stepwell people link EMAIL</pre>
        <details>
          <summary>Use an API key</summary>
          <KeyForm />
        </details>
      </div>
    </main>
  );
}
