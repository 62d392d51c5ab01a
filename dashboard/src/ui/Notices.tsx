// What stands in for content: nothing yet, nothing at all, or a failure.
import type { ReactNode } from "react";
import { messageOf } from "../../../src/values/errors.ts";
import { type Query, refreshAll } from "../api/query.ts";
import { Button } from "./Button.tsx";
import { Icon, type IconName } from "./Icon.tsx";

export function Empty({ icon, title, children }: { icon: IconName; title: string; children?: ReactNode }) {
  return (
    <div className="empty">
      <span className="empty-icon">
        <Icon name={icon} />
      </span>
      <h2>{title}</h2>
      {children}
    </div>
  );
}

export function Refusal({ error }: { error: unknown }) {
  return error ? (
    <p className="note tone-bad" role="alert">
      {messageOf(error)}
    </p>
  ) : null;
}

export function Failure({ error, onRetry = refreshAll }: { error: unknown; onRetry?(): void }) {
  return (
    <Empty icon="alert" title="This could not be loaded">
      <p role="alert">{messageOf(error)}</p>
      <Button icon="retry" onClick={onRetry}>
        Try again
      </Button>
    </Empty>
  );
}

export function Loading() {
  return (
    <div className="loading" role="status" aria-label="Loading">
      <Icon name="spinner" />
    </div>
  );
}

export function Loaded<Data>({ query, children }: { query: Query<Data>; children(data: Data): ReactNode }) {
  if (query.data !== undefined) return children(query.data);
  return query.error ? <Failure error={query.error} /> : <Loading />;
}
