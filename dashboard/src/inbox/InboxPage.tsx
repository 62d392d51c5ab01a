import { Link, useRoute } from "../shell/router.tsx";
import { useSession } from "../shell/session.ts";
import { nameOf } from "../ui/format.ts";
import { Empty, Loaded } from "../ui/Notices.tsx";
import { Page } from "../ui/Page.tsx";
import { Pager } from "../ui/Pager.tsx";
import { Request } from "./Request.tsx";
import { useInbox } from "./useInbox.ts";

function NoRequests({ ofRun }: { ofRun: boolean }) {
  return (
    <div className="card">
      <Empty icon="check" title="Nothing is waiting">
        <p>
          {ofRun
            ? "This run has no open request for you. It may have been answered, or have expired."
            : "Approvals, and agents' questions and requests for permission, appear here."}
        </p>
      </Empty>
    </div>
  );
}

export function InboxPage() {
  const { param } = useRoute();
  const runId = param("run");
  const inbox = useInbox({ runId, cursor: param("cursor") });
  return (
    <Page title="Inbox" size="narrow" actions={runId && <Link href="inbox">Show every run's requests</Link>}>
      <p className="muted">Signed in as {nameOf(useSession().who)}</p>
      <Loaded query={inbox}>
        {({ approvals }) =>
          approvals.length > 0 ? (
            approvals.map((request) => <Request key={request.approvalId} request={request} />)
          ) : (
            <NoRequests ofRun={runId !== undefined} />
          )
        }
      </Loaded>
      <Pager next={inbox.data?.cursor} />
    </Page>
  );
}
