import type { ReactNode } from "react";
import { Link } from "../shell/router.tsx";

interface Props {
  title: string;
  /** The list that this page is one of. */
  under?: { href: string; label: string };
  badge?: ReactNode;
  actions?: ReactNode;
  /** `full` takes the window's height, and scrolls inside. */
  size?: "narrow" | "full";
  children: ReactNode;
}

export function Page({ title, under, badge, actions, size, children }: Props) {
  return (
    <div className={`page ${size ?? ""}`}>
      <title>{`${title} · Stepwell`}</title>
      <header className="page-head">
        <div className="page-title">
          {under && (
            <Link className="crumb" href={under.href}>
              {under.label}
            </Link>
          )}
          <h1>{title}</h1>
          {badge}
        </div>
        <div className="actions">{actions}</div>
      </header>
      {children}
    </div>
  );
}

/** Facts without a value are left out. */
export function Facts({ of }: { of: Record<string, ReactNode> }) {
  return (
    <dl className="facts">
      {Object.entries(of).map(
        ([term, value]) =>
          Boolean(value) && (
            <div key={term}>
              <dt>{term}</dt>
              <dd>{value}</dd>
            </div>
          ),
      )}
    </dl>
  );
}

export interface Tab {
  label: string;
  href: string;
  current: boolean;
  count?: string;
}

export function Tabs({ label, tabs }: { label: string; tabs: Tab[] }) {
  return (
    <nav className="tabs" aria-label={label}>
      {tabs.map(({ label, href, current, count }) => (
        <Link key={label} href={href} aria-current={current || undefined}>
          {label}
          {count && <span className="count">{count}</span>}
        </Link>
      ))}
    </nav>
  );
}
