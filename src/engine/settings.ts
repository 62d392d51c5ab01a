import { checkChoice, checkFunction, checkInteger, invalid } from "../values/check.ts";
import { type Duration, toMs } from "../values/duration.ts";
import { messageOf, quote } from "../values/errors.ts";
import { type Retention, windowsOf } from "./chores/retention.ts";
import { checkPrices, type PriceOverrides } from "./prices.ts";
import { type Clock, pooledRandomHex, type RandomHex, systemClock } from "./runtime.ts";
import type { Workflow } from "./workflow.ts";

export interface NodeOptions {
  /** The workflows that this process runs. JSON workflows need no listing: any node runs them. */
  workflows?: readonly Workflow[];
  /** `"started"`: drive only the runs that this engine starts or adopts, and their children. Default `"all"`. */
  drive?: "all" | "started";
  /** Step bodies in flight at once. Runs beyond that wait in the store. Default 1,000. */
  maxConcurrentSteps?: number;
  /** Sleeping and waiting runs kept in memory, so that they wake without a replay. Default 1,000. */
  maxCachedRuns?: number;
  /** How long this node may be silent before others take its runs. Default 6 s. */
  lease?: Duration;
  /** How long the event loop may be held before this node counts as hung. Default 2 min. */
  maxStall?: Duration;
  /** How long ended runs are kept. Default: for ever. */
  retention?: Retention;
  /** Prices for models that the price book lacks or has wrong. */
  prices?: PriceOverrides;
  /** Hears of trouble that no caller can be told of. Default: a line on standard error. */
  onError?(error: unknown): void;
  /** For virtual time. */
  clock?: Clock;
  /** For seeded simulation. */
  randomHex?: RandomHex;
}

export const NODE_OPTIONS = [
  "workflows",
  "drive",
  "maxConcurrentSteps",
  "maxCachedRuns",
  "lease",
  "maxStall",
  "retention",
  "prices",
  "onError",
  "clock",
  "randomHex",
];

export type Settings = ReturnType<typeof settingsOf>;

export function settingsOf(options: NodeOptions) {
  const workflows = options.workflows ?? [];
  if (!Array.isArray(workflows as unknown)) throw invalid(`workflows is ${quote(workflows)}. Give a list.`);
  if (options.onError !== undefined) checkFunction(options.onError, "onError");
  return {
    workflows,
    drivesAll: checkChoice(options.drive ?? "all", "drive", ["all", "started"]) === "all",
    /** It has no code and takes up no work, so it needs no lease, and reading runs writes nothing. */
    passing: options.drive === "started" && !options.workflows?.length,
    maxConcurrentSteps: checkInteger(options.maxConcurrentSteps ?? 1000, "maxConcurrentSteps", 1, 1_000_000),
    maxCachedRuns: checkInteger(options.maxCachedRuns ?? 1000, "maxCachedRuns", 0, 10_000_000),
    leaseMs: checkInteger(toMs(options.lease ?? "6s", "lease"), "lease, in milliseconds,", 100, 86_400_000),
    stallMs: toMs(options.maxStall ?? "2m", "maxStall"),
    retention: windowsOf(options.retention),
    prices: checkPrices(options.prices ?? {}),
    onError: options.onError ?? ((error: unknown) => console.error(`stepwell: ${messageOf(error)}`)),
    clock: options.clock ?? systemClock,
    randomHex: options.randomHex ?? pooledRandomHex(),
  };
}
