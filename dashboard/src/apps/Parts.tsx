import type { ReactNode } from "react";
import { useMay } from "../shell/session.ts";

export function Parts({ title, children }: { title: string; children: ReactNode[] }) {
  if (children.length === 0) return null;
  return (
    <section className="card parts">
      <h2>{title}</h2>
      {children}
    </section>
  );
}

/** `children` are its commands, which only an admin is shown. */
export function Part({ name, about, children }: { name: ReactNode; about: ReactNode; children?: ReactNode }) {
  return (
    <div className="actions">
      <p className="grow">
        <strong className="clip">{name}</strong>
        <span className="muted">{about}</span>
      </p>
      {useMay("admin") && children}
    </div>
  );
}
