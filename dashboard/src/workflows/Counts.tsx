import { STATUSES } from "../../../src/values/run.ts";
import { Link, to } from "../shell/router.tsx";
import { bounded } from "../ui/format.ts";
import { StatusMark } from "../ui/Status.tsx";
import { useCounts } from "./queries.ts";

/** A list counts for every workflow at once, so each of its counts stops early. */
const IN_A_LIST = { upTo: 100, everyMs: 15_000 };

export function Counts({ workflow, brief }: { workflow: string; brief?: boolean }) {
  const { data } = useCounts(workflow, brief ? IN_A_LIST : undefined);
  const statuses = STATUSES.filter((status) => data?.counts[status]);
  return (
    <div className="counts">
      {data && statuses.length === 0 && <span className="muted">No runs yet</span>}
      {data &&
        statuses.map((status) => (
          <Link key={status} href={to.runs({ workflow, status })}>
            <StatusMark of={status} /> {bounded(data.counts[status], data.upTo)}
            <span className="muted wide-word" aria-hidden="true">
              {status.replace("_", " ")}
            </span>
          </Link>
        ))}
    </div>
  );
}
