// Who is asking. Each way to authenticate gives one of these, and nothing past it knows which way that was.
import type { StepwellError } from "../values/errors.ts";
import type { Sender } from "../values/run.ts";

export const SCOPES = ["read", "execute", "worker", "admin"] as const;

export type Scope = (typeof SCOPES)[number];

/** Its presence sets `polls`. */
export const POLLING_HEADER = "stepwell-polling";

export interface Caller {
  project: string;
  scopes: readonly Scope[];
  /** Written in the audit log, and on the events that it sends. */
  who: Sender;
  /** It reads the same things again and again, as the dashboard does, and its repeats share audit entries. */
  polls?: boolean;
  /** The credential is known but no longer good. What it tries is refused with this, and audited. */
  refusal?: StepwellError;
  /** Looks the credential up again. Streams and waits are ended when it is no longer good. */
  renew?(): Promise<Caller | undefined>;
}

/** Gives nothing when the request holds no credential of its kind, or one that is unknown. */
export type Authenticator = (request: {
  method: string;
  header(name: string): string | undefined;
}) => Caller | undefined | Promise<Caller | undefined>;

/** `admin` includes every scope, and `execute` includes `read`. */
export function allows({ scopes }: Caller, scope: Scope): boolean {
  return (
    scopes.includes(scope) || scopes.includes("admin") || (scope === "read" && scopes.includes("execute"))
  );
}
