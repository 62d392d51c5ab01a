import { Link, to, useRoute } from "../shell/router.tsx";

/** A cursor leads only onward, so the way back is remembered: by cursor, the one before it. */
const before = new Map<string, string | undefined>();

export function Pager({ next }: { next?: string | null }) {
  const cursor = useRoute().param("cursor");
  if (!cursor && !next) return null;
  const previous = cursor && before.get(cursor);
  if (next) before.set(next, cursor);
  const link = (label: string, target?: string) => (
    <Link
      className="button"
      href={to.here({ cursor: target })}
      onClick={() => document.querySelector("main")?.scrollTo(0, 0)}
    >
      {label}
    </Link>
  );
  return (
    <nav className="actions end" aria-label="Pages">
      {cursor && link("First page")}
      {previous && link("Previous page", previous)}
      {next && link("Next page", next)}
    </nav>
  );
}
