// Who may answer a request. The engine enforces it, and the dashboard shows it.
import type { Sender } from "./run.ts";

/** A sender is a person when the surface that signed them in says so. */
export type Person = Sender & { via: "person"; email: string; role: string };

export const isPerson = (from: Sender): from is Person =>
  from.via === "person" && typeof from.email === "string";

const isAmong = (email: string, list: string[] | undefined) =>
  list?.some((other) => other.toLowerCase() === email.toLowerCase());

/** Why the person may not answer, if they may not. */
export function refusalOf(
  { approvers, notBy }: { approvers?: string[]; notBy?: string[] },
  { email, role }: Person,
): string | undefined {
  if (isAmong(email, notBy)) return `${email} may not decide this request. Someone else must.`;
  if (role === "viewer") return `${email} is a viewer, and may decide nothing.`;
  if (approvers) return isAmong(email, approvers) ? undefined : `This request was not put to ${email}.`;
  return role === "operator" || role === "admin"
    ? undefined
    : "Only an operator or admin may decide this request.";
}
