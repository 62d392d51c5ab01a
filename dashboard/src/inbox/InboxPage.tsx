import type { Approval } from "../../../src/engine/api/approvals.ts";
import type { RunOverview } from "../../../src/server/operations/overviews.ts";
import { api } from "../api/client.ts";
import { useQuery } from "../api/query.ts";
import { Link, useRoute } from "../shell/router.tsx";
import { useSession } from "../shell/session.ts";
import { nameOf } from "../ui/format.ts";
import { Empty, Loaded } from "../ui/Notices.tsx";
import { Page } from "../ui/Page.tsx";
import { Pager } from "../ui/Pager.tsx";
import { Request } from "./Request.tsx";
import { useInbox } from "./useInbox.ts";

function Requests({ requests }: { requests: Approval[] }) {
  if (requests.length > 0)
    return requests.map((request) => <Request key={request.approvalId} request={request} />);
  return (
    <div className="card">
      <Empty icon="check" title="Nothing is waiting">
        <p>Approvals, and agents' questions and requests for permission, appear here.</p>
      </Empty>
    </div>
  );
}

function OfRun({ run }: { run: string }) {
  const overview = useQuery([run], () => api.call<RunOverview>("get_run_overview", { run }));
  return <Loaded query={overview}>{({ approvals }) => <Requests requests={approvals} />}</Loaded>;
}

function All() {
  const inbox = useInbox(useRoute().param("cursor"));
  return (
    <>
      <Loaded query={inbox}>{({ approvals }) => <Requests requests={approvals} />}</Loaded>
      <Pager next={inbox.data?.cursor} />
    </>
  );
}

export function InboxPage() {
  const run = useRoute().param("run");
  return (
    <Page title="Inbox" size="narrow" actions={run && <Link href="inbox">Show every run's requests</Link>}>
      <p className="muted">Signed in as {nameOf(useSession().who)}</p>
      {run ? <OfRun run={run} /> : <All />}
    </Page>
  );
}
