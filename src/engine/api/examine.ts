// What `stepwell doctor` checks of the runs, whichever the store.
import { SPACES } from "../../kernel/records.ts";
import type { Owed, SpanBatch } from "../../kernel/spans.ts";
import type { RunState } from "../../kernel/state.ts";
import { type Finding, finding } from "../../store/upkeep.ts";
import { formatMs } from "../../values/duration.ts";
import type { Core } from "../core.ts";
import { liveNodes } from "../membership.ts";

const MAX_SKEW_MS = 2000;
const MAX_LAG_MS = 300_000;
/** For each project and question. The latest are looked at. */
const MAX_RUNS = 1000;

const some = (states: RunState[]) =>
  `${states.length}${states.length >= MAX_RUNS ? " or more" : ""}, such as ${states[0]?.id}`;

async function runsIn(core: Core, standings: string[]): Promise<RunState[]> {
  const states: RunState[] = [];
  for (const project of await core.store.projects()) {
    const rows = await core.store.runs({ project, standings, limit: MAX_RUNS });
    for (const { state } of await Promise.all(rows.map(({ runId }) => core.reader.load(runId))))
      if (state.seq > 0) states.push(state);
  }
  return states;
}

async function outbox(core: Core): Promise<Finding> {
  const records = await core.reader.scan({ space: SPACES.outbox, limit: 100 });
  const times = records
    .map(({ value }) => JSON.parse(value) as Owed | SpanBatch)
    .map((value) => ("since" in value ? value.since : (value.spans[0]?.endedAt ?? Infinity)));
  const lagMs = core.clock.now() - Math.min(...times);
  if (lagMs < MAX_LAG_MS) return finding("outbox", "No span has waited long for the collector.");
  return finding(
    "outbox",
    `Spans have waited ${formatMs(lagMs)}.`,
    "Check the collector, and that a running node has OTEL_EXPORTER_OTLP_ENDPOINT set.",
  );
}

async function unserved(core: Core): Promise<Finding> {
  const nodes = await liveNodes(core);
  const programs = new Set([...nodes.values()].flatMap((node) => node.programs));
  const stranded = (await runsIn(core, ["queued", "working", "sleeping", "waiting"])).filter(
    ({ owner, start }) => !programs.has(start.program) && !nodes.has(owner ?? ""),
  );
  if (stranded.length === 0)
    return finding("unserved", "A running node holds the code of every unfinished run.");
  const versions = new Set(stranded.map(({ start }) => `version ${start.version} of ${start.workflow}`));
  return finding(
    "unserved",
    `Unfinished runs whose code no running node holds: ${some(stranded)}.`,
    `Start a node with ${[...versions].slice(0, 5).join(", ")}, or cancel them.`,
  );
}

export async function examineRuns(core: Core): Promise<Finding[]> {
  const skewMs = Math.abs(core.store.clockOffsetMs);
  const slowing = (await core.store.warnings?.())?.join(" ");
  const blocked = await runsIn(core, ["blocked"]);
  return [
    finding(
      "clock",
      `This machine's clock is within ${formatMs(skewMs + 1)} of the database's.`,
      skewMs > MAX_SKEW_MS && "Runs use the database's clock, but your code does not. Run NTP on both.",
    ),
    ...(slowing === undefined
      ? []
      : [
          finding(
            "transactions",
            slowing ? "An old transaction is holding up vacuum." : "None is holding up vacuum.",
            slowing,
          ),
        ]),
    await outbox(core),
    blocked.length > 0
      ? finding("blocked", `Blocked runs: ${some(blocked)}.`, blocked[0]?.blocked?.reason)
      : finding("blocked", "No run is blocked."),
    await unserved(core),
  ];
}
