// Reads the spans out of an OTLP request, in either encoding.
import { PbfReader } from "pbf";
import { z } from "zod";
import type { Attributes, RecordedSpan } from "../kernel/spans.ts";
import { MAX_NAME_LENGTH } from "../values/limits.ts";

const MAX_TEXT_LENGTH = 8192;
/** As in OpenTelemetry's SDKs, for attributes and for events. */
const MAX_ITEMS = 128;
const STATUS_ERROR = 2;

type Read = (reader: PbfReader) => unknown;
type Fields = Record<number, [name: string, read: Read, repeated?: true]>;

/** Gives what the JSON encoding of the same message would. The fields are asked for late, since values nest. */
function message(fieldsOf: () => Fields): Read {
  let fields: Fields | undefined;
  const readField = (tag: number, result: Record<string, unknown>, reader: PbfReader) => {
    fields ??= fieldsOf();
    const [name, read, repeated] = fields[tag] ?? [];
    if (!name || !read) return;
    if (repeated) result[name] ??= [];
    if (repeated) (result[name] as unknown[]).push(read(reader));
    else result[name] = read(reader);
  };
  return (reader) => {
    const end = reader.readVarint() + reader.pos;
    const result = reader.readFields(readField, {}, end);
    if (reader.pos !== end || end > reader.length) throw new Error("a message is cut short");
    return result;
  };
}

const string: Read = (reader) => reader.readString();
const integer: Read = (reader) => reader.readVarint(true);
const time: Read = (reader) => reader.readFixed64();
const hex: Read = (reader) => Buffer.from(reader.readBytes()).toString("hex");
const anyValue: Read = message(() => ({
  1: ["stringValue", string],
  2: ["boolValue", (reader) => reader.readBoolean()],
  3: ["intValue", integer],
  4: ["doubleValue", (reader) => reader.readDouble()],
  5: ["arrayValue", message(() => ({ 1: ["values", anyValue, true] }))],
  6: ["kvlistValue", message(() => ({ 1: ["values", keyValue, true] }))],
  7: ["bytesValue", (reader) => Buffer.from(reader.readBytes()).toString("base64")],
}));
const keyValue: Read = message(() => ({ 1: ["key", string], 2: ["value", anyValue] }));
const attributes: Fields[number] = ["attributes", keyValue, true];
const span = message(() => ({
  1: ["traceId", hex],
  2: ["spanId", hex],
  4: ["parentSpanId", hex],
  5: ["name", string],
  6: ["kind", integer],
  7: ["startTimeUnixNano", time],
  8: ["endTimeUnixNano", time],
  9: attributes,
  11: ["events", message(() => ({ 1: ["timeUnixNano", time], 2: ["name", string], 3: attributes })), true],
  15: ["status", message(() => ({ 2: ["message", string], 3: ["code", integer] }))],
}));
const scopeSpans = message(() => ({
  1: ["scope", message(() => ({ 1: ["name", string] }))],
  2: ["spans", span, true],
}));
const resourceSpans = message(() => ({
  1: ["resource", message(() => ({ 1: attributes }))],
  2: ["scopeSpans", scopeSpans, true],
}));

function fromProtobuf(bytes: Uint8Array) {
  const list = new PbfReader(bytes).readFields<unknown[]>(
    (tag, list, reader) => tag === 1 && list.push(resourceSpans(reader)),
    [],
  );
  return { resourceSpans: list };
}

const list = <Item extends z.ZodType>(item: Item, most = Infinity) =>
  z
    .array(item)
    .nullish()
    .transform((items) => items?.slice(0, most) ?? []);
const text = (most: number) =>
  z
    .string()
    .nullish()
    .transform((given) => given?.slice(0, most) ?? "");
const id = (pattern: RegExp) => z.string().toLowerCase().regex(pattern);
const Ms = z.coerce
  .number()
  .min(0)
  .max(2 ** 64)
  .transform((nanos) => nanos / 1e6);

const Value: z.ZodType<unknown> = z.lazy(() =>
  z
    .object({
      stringValue: text(MAX_TEXT_LENGTH),
      bytesValue: text(MAX_TEXT_LENGTH),
      boolValue: z.boolean().nullish(),
      intValue: z.coerce.number().nullish(),
      doubleValue: z.coerce.number().nullish().catch(null),
      arrayValue: z.object({ values: list(Value, MAX_ITEMS) }).nullish(),
      kvlistValue: z.object({ values: Pairs }).nullish(),
    })
    .transform(
      (value) =>
        value.boolValue ??
        value.intValue ??
        value.doubleValue ??
        (value.arrayValue ?? value.kvlistValue)?.values ??
        (value.stringValue || value.bytesValue),
    ),
);
const Pairs = list(z.object({ key: text(MAX_NAME_LENGTH), value: Value.optional() }), MAX_ITEMS).transform(
  (pairs): Attributes => Object.fromEntries(pairs.map(({ key, value }) => [key, value])),
);
const Name = text(MAX_NAME_LENGTH);
const Span = z.object({
  traceId: id(/^[0-9a-f]{32}$/),
  spanId: id(/^[0-9a-f]{16}$/),
  parentSpanId: id(/^([0-9a-f]{16})?$/).nullish(),
  name: Name,
  kind: z.int().min(0).max(5).nullish(),
  startTimeUnixNano: Ms,
  endTimeUnixNano: Ms,
  attributes: Pairs,
  events: list(z.object({ timeUnixNano: Ms, name: Name, attributes: Pairs }), MAX_ITEMS),
  status: z.object({ code: z.int().nullish(), message: text(MAX_TEXT_LENGTH) }).nullish(),
});
const Request = z.object({
  resourceSpans: list(
    z.object({
      resource: z.object({ attributes: Pairs }).nullish(),
      scopeSpans: list(z.object({ scope: z.object({ name: Name }).nullish(), spans: list(Span) })),
    }),
  ),
});

export interface ReceivedSpan {
  traceId: string;
  resource: Attributes;
  span: RecordedSpan;
}

function toRecorded(given: z.output<typeof Span>, scope: string, service: unknown): RecordedSpan {
  const { spanId, name, kind, status, events, startTimeUnixNano: startedAt } = given;
  return {
    spanId,
    parentSpanId: given.parentSpanId || undefined,
    kind: "user",
    name,
    startedAt,
    endedAt: Math.max(startedAt, given.endTimeUnixNano),
    ...(status?.code === STATUS_ERROR && {
      ending: "failed",
      error: { name: "Error", message: status.message },
    }),
    user: {
      scope,
      // The protocol counts kinds from one, and the API from zero.
      kind: (kind || 1) - 1,
      attributes: { "service.name": service, ...given.attributes },
      events: events.map(({ name, timeUnixNano: at, attributes }) => ({ name, at, attributes })),
    },
  };
}

/** Throws if it is malformed. */
export function spansIn(body: Uint8Array, isJson: boolean): ReceivedSpan[] {
  const { data, error } = Request.safeParse(
    isJson ? JSON.parse(new TextDecoder().decode(body)) : fromProtobuf(body),
  );
  if (!data) throw new Error(`${error.issues[0]?.path.join(".")}: ${error.issues[0]?.message}`);
  return data.resourceSpans.flatMap((entry) => {
    const resource = entry.resource?.attributes ?? {};
    return entry.scopeSpans.flatMap(({ scope, spans }) =>
      spans.map((given) => ({
        traceId: given.traceId,
        resource,
        span: toRecorded(given, scope?.name ?? "", resource["service.name"]),
      })),
    );
  });
}
