import { Children, type ReactNode, useState } from "react";
import type { ErrorData } from "../../../src/values/run.ts";
import { Button, CopyButton } from "./Button.tsx";
import { clipped, textOf, tokensOf } from "./value-text.ts";

const FIRST_LENGTH = 4000;

export function Section({
  title,
  aside,
  children,
}: {
  title: string;
  aside?: ReactNode;
  children: ReactNode;
}) {
  return (
    <section className="section">
      <header>
        <h3>{title}</h3>
        {aside}
      </header>
      {children}
    </section>
  );
}

export function Code({ value }: { value: unknown }) {
  const [length, setLength] = useState(FIRST_LENGTH);
  const { tokens, more } = clipped(tokensOf(value, ""), length);
  const coloured = tokens.map(({ kind, text }) =>
    // biome-ignore lint/correctness/useJsxKeyInIterable: Children.toArray gives the keys.
    kind === "plain" ? text : <span className={`token-${kind}`}>{text}</span>,
  );
  return (
    <div className="code">
      <pre>{Children.toArray(coloured)}</pre>
      {more && <Button onClick={() => setLength(length * 8)}>Show more</Button>}
    </div>
  );
}

/** Nothing for `undefined`. */
export function Value({ title, value }: { title: string; value: unknown }) {
  if (value === undefined) return null;
  const copy = <CopyButton label={`Copy ${title.toLowerCase()}`} text={() => textOf(tokensOf(value, ""))} />;
  return (
    <Section title={title} aside={copy}>
      <Code value={value} />
    </Section>
  );
}

export function ErrorView({ error: { name, message, stack, ...fields } }: { error: ErrorData }) {
  const hasFields = Object.keys(fields).length > 0;
  return (
    <div className="note tone-bad">
      <p>
        <strong>{name}</strong> {message}
      </p>
      {(stack || hasFields) && (
        <details>
          <summary>Stack and fields</summary>
          <pre>{stack}</pre>
          {hasFields && <Code value={fields} />}
        </details>
      )}
    </div>
  );
}
