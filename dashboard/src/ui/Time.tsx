import { useSyncExternalStore } from "react";
import { formatMs } from "../../../src/values/duration.ts";
import { Store } from "../api/store.ts";

const ticks = new Store(0);
setInterval(() => document.hidden || ticks.set(ticks.value + 1), 1000);

/** The time, with a new render each second while `live`. */
export function useNow(live = true): number {
  useSyncExternalStore(ticks.subscribe, () => (live ? ticks.value : 0));
  return Date.now();
}

const RELATIVE = new Intl.RelativeTimeFormat("en", { style: "narrow" });
const FULL = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "long" });
const UNITS = [
  ["day", 86_400_000],
  ["hour", 3_600_000],
  ["minute", 60_000],
  ["second", 1000],
] as const;

/** Puts the times in one of the engine's sentences into the reader's own zone. */
export const inLocalTime = (sentence: string) =>
  sentence.replace(/[\d-]{10}T[\d:.]{12}Z(?= \((in|overdue))/g, (time) =>
    new Date(time).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "short" }),
  );

export function Ago({ at }: { at: Date }) {
  const ms = at.getTime() - useNow();
  const [unit, unitMs] = UNITS.find(([, size]) => Math.abs(ms) >= size) ?? [];
  return (
    <time dateTime={at.toISOString()} title={FULL.format(at)}>
      {unit && unitMs ? RELATIVE.format(Math.trunc(ms / unitMs), unit) : "now"}
    </time>
  );
}

const wholeSeconds = (ms: number) => formatMs(Math.max(1, Math.ceil(ms / 1000)) * 1000);

export function Countdown({ until }: { until: Date }) {
  const leftMs = until.getTime() - useNow();
  return (
    <time dateTime={until.toISOString()} title={FULL.format(until)}>
      {leftMs > 0 ? `in ${wholeSeconds(leftMs)}` : "now"}
    </time>
  );
}

export function Elapsed({ from, until }: { from: Date; until?: Date | null }) {
  const now = useNow(!until);
  return until ? formatMs(until.getTime() - from.getTime()) : wholeSeconds(now - from.getTime() - 999);
}
