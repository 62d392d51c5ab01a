import { messageOf, StepwellError } from "../../values/errors.ts";
import { full, unavailable } from "../errors.ts";

/** Lost connections, lack of resources, shutdowns, cancels, lock timeouts, conflicts, a demoted primary, a pooler's own trouble. */
const PASSING = /^(08|53|57|58|40|55P03|25006|XX000)/;

/** Each is tried on an error's code and message. Only the server's and Node's errors have a code. */
const REMEDIES: [error: RegExp, remedy: string][] = [
  [
    /^28000 .*(no encryption|SSL off|insecure|SSL.* required)/,
    "If the server takes only TLS, add sslmode=verify-full to the URL. Otherwise allow this host and user on the server.",
  ],
  [/^28000 .*certificate/, "Give the user's certificate and its key as sslcert= and sslkey= in the URL."],
  [/^28|client password must be/, "Check the user and the password."],
  [/^3D000/, "Create the database, or correct its name."],
  [/^42501/, "Grant the user CREATE on the database, or make it the owner of Stepwell's schema."],
  [/^25006/, "Connect as a user who may write, with default_transaction_read_only off."],
  [/^ERR_TLS_CERT_ALTNAME_INVALID/, "Connect by the name in the server's certificate."],
  [/^CERT_HAS_EXPIRED/, "Renew the server's certificate."],
  [
    /^(\w*SELF_SIGNED|UNABLE_TO_(GET_ISSUER|VERIFY))/,
    "Add sslrootcert= and the path of the certificate of the server's authority to the URL, or set sslmode=no-verify to trust any server.",
  ],
  [/The server does not support SSL/, "Turn TLS on in the server, or set sslmode=disable in the URL."],
];

/** The SQLSTATE, if it was the server that refused. */
export function stateOf(error: unknown): string | undefined {
  const { severity, code } = error as { severity?: string; code?: string };
  return severity === undefined ? undefined : code;
}

function failed(label: string, error: unknown, remedy: string): StepwellError {
  return new StepwellError(
    "store_failed",
    `The database ${label} cannot be used (${messageOf(error)}). ${remedy}`,
  );
}

function remedyFor(error: unknown): string | undefined {
  const said = `${Object(error).code} ${messageOf(error)}`;
  return REMEDIES.find(([pattern]) => pattern.test(said))?.[1];
}

export function unreachable(label: string, error: unknown): StepwellError {
  // Node reports a refusal by several addresses of one host with no message of its own.
  return unavailable(label, error instanceof AggregateError ? error.errors[0] : error);
}

/** Says what a statement's error means for the caller. Only a refusal by the server proves that nothing was written. */
export function explain(error: unknown, label: string): StepwellError {
  if (error instanceof StepwellError) return error;
  const state = stateOf(error);
  if (state === "53100") return full(label);
  if (state === undefined || PASSING.test(state)) return unavailable(label, error);
  return failed(label, error, remedyFor(error) ?? "See the server's log.");
}

/** At the start, a failure to connect is most likely a mistake, and the caller is told what to check. */
export function explainAtOpen(error: unknown, label: string): unknown {
  if (!(error instanceof StepwellError) || error.cause === undefined) return error;
  const remedy = remedyFor(error.cause);
  if (remedy) return failed(label, error.cause, remedy);
  error.message += ". Check the URL, and that the server is up and can be reached from here.";
  return error;
}
