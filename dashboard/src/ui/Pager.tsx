import { Link, to, useRoute } from "../shell/router.tsx";

export function Pager({ next }: { next?: string | null }) {
  const cursor = useRoute().param("cursor");
  if (!cursor && !next) return null;
  return (
    <nav className="actions end" aria-label="Pages">
      {cursor && (
        <Link className="button" href={to.here({ cursor: null })}>
          First page
        </Link>
      )}
      {next && (
        <Link className="button" href={to.here({ cursor: next })}>
          Next page
        </Link>
      )}
    </nav>
  );
}
