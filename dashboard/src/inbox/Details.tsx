import { Code } from "../ui/Value.tsx";

const isRecord = (value: unknown): value is Record<string, unknown> =>
  typeof value === "object" && value !== null && Object.getPrototypeOf(value) === Object.prototype;

function Detail({ value }: { value: unknown }) {
  if (value instanceof Date) return value.toLocaleString();
  return typeof value === "object" && value !== null ? (
    <Code value={value} />
  ) : (
    <span className="text">{String(value)}</span>
  );
}

/** What the person is asked about. They may be no programmer, so plain values are shown as text. */
export function Details({ value }: { value: unknown }) {
  if (value === undefined) return null;
  if (!isRecord(value)) return <Detail value={value} />;
  return (
    <dl className="details">
      {Object.entries(value).map(
        ([key, item]) =>
          item !== undefined && (
            <div key={key}>
              <dt>{key}</dt>
              <dd>
                <Detail value={item} />
              </dd>
            </div>
          ),
      )}
    </dl>
  );
}
