import { formatMs } from "../../../src/values/duration.ts";
import { Link } from "../shell/router.tsx";
import { StatusMark, toneOf } from "../ui/Status.tsx";
import { useNow } from "../ui/Time.tsx";
import { VirtualList } from "../ui/VirtualList.tsx";

export interface Stretch {
  status: string;
  startedAt: Date;
  endedAt?: Date | null;
}

export interface Row extends Stretch {
  name: string;
  kind: string;
  depth: number;
  href: string;
  /** Drawn in place of one bar, such as a step's attempts. */
  parts?: Stretch[];
  faded?: boolean;
}

interface Props<Item> {
  label: string;
  items: readonly Item[];
  keyOf(item: Item): string | number;
  rowOf(item: Item): Row;
  from: Date;
  /** Absent while the run goes on. */
  until?: Date | null;
  follow?: boolean;
}

const MAX_INDENTS = 8;
const MAX_PARTS = 30;

export function Waterfall<Item>({ rowOf, from, until, ...list }: Props<Item>) {
  const now = useNow(!until);
  const end = until?.getTime() ?? now;
  const wholeMs = Math.max(1, end - from.getTime());
  const lengthMs = ({ startedAt, endedAt }: Stretch) => (endedAt?.getTime() ?? end) - startedAt.getTime();
  const percent = (ms: number) => `${Math.min(100, (100 * ms) / wholeMs)}%`;
  const draw = (row: Row) => (
    <Link className={`row waterfall-row ${row.faded ? "faded" : ""}`} href={row.href} title={row.name}>
      <span className="row-name" style={{ paddingLeft: 12 * Math.min(row.depth, MAX_INDENTS) }}>
        <StatusMark of={row.status} />
        <span className="clip">
          {row.name} <span className="row-kind">{row.kind}</span>
        </span>
      </span>
      <span className="track">
        {(row.parts?.length ? row.parts.slice(-MAX_PARTS) : [row]).map((part) => (
          <span
            key={`${part.startedAt.getTime()} ${part.status}`}
            className={`bar ${toneOf(part.status)}`}
            style={{
              left: percent(part.startedAt.getTime() - from.getTime()),
              width: percent(lengthMs(part)),
            }}
          />
        ))}
      </span>
      <span className="figure muted">{formatMs(lengthMs(row))}</span>
    </Link>
  );
  return (
    <>
      <div className="row waterfall-row axis" aria-hidden="true">
        <span>Name</span>
        <span className="ticks">
          <span>0</span>
          <span>{formatMs(wholeMs)}</span>
        </span>
        <span className="figure">Took</span>
      </div>
      <VirtualList {...list}>{(item) => draw(rowOf(item))}</VirtualList>
    </>
  );
}
