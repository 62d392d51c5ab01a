import type { Approval } from "../../../src/engine/api/approvals.ts";
import { isPerson, refusalOf } from "../../../src/values/people.ts";
import { api } from "../api/client.ts";
import { useQuery } from "../api/query.ts";
import { useSession } from "../shell/session.ts";

export const INBOX_PAGE = 100;

export const useInbox = (options: { runId?: string; cursor?: string } = {}) =>
  useQuery([options], () => api.approvals.list({ ...options, limit: INBOX_PAGE }), { everyMs: 5000 });

/** Says why whoever is signed in may not answer a request, if they may not. */
export function useRefusal(): (request: Approval) => string | undefined {
  const { who } = useSession();
  return (request) =>
    isPerson(who) ? refusalOf(request, who) : "Only a person may decide. Sign in as one: a key cannot.";
}
