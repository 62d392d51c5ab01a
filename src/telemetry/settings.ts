// The standard `OTEL_` variables. One that would send spans nowhere is refused by name.
import { readFileSync } from "node:fs";
import { validateHeaderName, validateHeaderValue } from "node:http";
import { ROOT_CONTEXT } from "@opentelemetry/api";
import type { SpanBatch } from "../kernel/spans.ts";
import { checkChoice, invalid } from "../values/check.ts";
import { messageOf, quote } from "../values/errors.ts";
import { parseKeyPairsIntoRecord, SamplingDecision, TraceIdRatioBasedSampler } from "./sdk.ts";

const PROTOCOLS = ["http/protobuf", "http/json", "grpc"] as const;
const SAMPLERS = ["always_on", "always_off", "traceidratio"].flatMap((name) => [name, `parentbased_${name}`]);
const MAX_TIMER_MS = 2 ** 31 - 1;

export interface Destination {
  protocol: (typeof PROTOCOLS)[number];
  url: URL;
  headers: Record<string, string>;
  gzip: boolean;
  timeoutMs: number;
  tls: { ca?: Buffer; cert?: Buffer; key?: Buffer };
}

const read = (name: string) => process.env[name]?.trim() || undefined;

/** The variable for traces goes before the one for all signals. */
function setting(ending: string) {
  const own = `OTEL_EXPORTER_OTLP_TRACES_${ending}`;
  const name = read(own) ? own : `OTEL_EXPORTER_OTLP_${ending}`;
  return { name, value: read(name), isOwn: name === own };
}

function choice<Choice extends string>(ending: string, choices: readonly Choice[]): Choice {
  const { name, value } = setting(ending);
  return checkChoice(value?.toLowerCase() ?? choices[0], name, choices);
}

function endpoint(isGrpc: boolean): URL {
  const { name, value = `http://localhost:${isGrpc ? 4317 : 4318}`, isOwn } = setting("ENDPOINT");
  const scheme = setting("INSECURE").value?.toLowerCase() === "true" ? "http" : "https";
  const url = URL.parse(isGrpc && !value.includes("://") ? `${scheme}://${value}` : value);
  if (url?.protocol !== "http:" && url?.protocol !== "https:")
    throw invalid(`${name} is not an HTTP address. Give one such as http://localhost:4318.`);
  if (!isOwn && !isGrpc) url.pathname = url.pathname.replace(/\/?$/, "/v1/traces");
  return url;
}

function headers(): Destination["headers"] {
  const all: Destination["headers"] = {};
  for (const name of ["OTEL_EXPORTER_OTLP_HEADERS", "OTEL_EXPORTER_OTLP_TRACES_HEADERS"]) {
    for (const pair of read(name)?.match(/[^,\s][^,]*/g) ?? []) {
      const [key = "", value = ""] = Object.entries(parseKeyPairsIntoRecord(pair))[0] ?? [];
      try {
        validateHeaderName(key);
        validateHeaderValue(key, value);
      } catch {
        // The text is not shown, since it is likely to be a secret.
        throw invalid(`${name} holds what is not a header. Give name=value pairs, split by commas.`);
      }
      all[key.toLowerCase()] = value;
    }
  }
  return all;
}

function timeoutMs(): number {
  const { name, value = "10000" } = setting("TIMEOUT");
  if (!/^\d+$/.test(value)) throw invalid(`${name} is ${quote(value)}. Give milliseconds, such as 10000.`);
  return Math.min(Number(value) || Infinity, MAX_TIMER_MS);
}

function file(ending: string): Buffer | undefined {
  const { name, value } = setting(ending);
  try {
    return value === undefined ? undefined : readFileSync(value);
  } catch (error) {
    throw invalid(`${name} cannot be read (${messageOf(error)}). Give the path of a PEM file.`);
  }
}

export function destination(): Destination {
  const protocol = choice("PROTOCOL", PROTOCOLS);
  return {
    protocol,
    url: endpoint(protocol === "grpc"),
    headers: headers(),
    gzip: choice("COMPRESSION", ["none", "gzip"]) === "gzip",
    timeoutMs: timeoutMs(),
    tls: { ca: file("CERTIFICATE"), cert: file("CLIENT_CERTIFICATE"), key: file("CLIENT_KEY") },
  };
}

/** The app's own SDK reads these too and may know more samplers, so a strange value is only warned of. */
export function sampler(warn: (message: string) => void): (batch: SpanBatch) => boolean {
  const given = read("OTEL_TRACES_SAMPLER")?.toLowerCase();
  const name = SAMPLERS.find((known) => known === given) ?? "parentbased_always_on";
  if (given && given !== name)
    warn(`OTEL_TRACES_SAMPLER is ${quote(given)}, so ${name} applies. Give one of ${SAMPLERS.join(", ")}.`);
  const argument = read("OTEL_TRACES_SAMPLER_ARG") ?? "1";
  let ratio = name.endsWith("ratio") ? Number(argument) : Number(name.endsWith("on"));
  if (!(ratio >= 0 && ratio <= 1)) {
    warn(`OTEL_TRACES_SAMPLER_ARG is ${quote(argument)}, so 1 applies. Give a number from 0 to 1.`);
    ratio = 1;
  }
  const byRatio = new TraceIdRatioBasedSampler(ratio);
  const own = (traceId: string) =>
    ratio === 1 || byRatio.shouldSample(ROOT_CONTEXT, traceId).decision !== SamplingDecision.NOT_RECORD;
  return ({ traceId, sampled }) => (name.startsWith("parentbased") ? sampled : undefined) ?? own(traceId);
}
