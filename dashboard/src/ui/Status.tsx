import type { Phase, Run, Status as RunStatus } from "../../../src/values/run.ts";
import { words } from "./format.ts";
import { Icon, type IconName } from "./Icon.tsx";

/** How a run, an operation or an attempt stands. */
export type Standing = Phase | RunStatus | "retrying" | "lost" | "expired" | "rolled_back";

type Tone = "good" | "bad" | "busy" | "held" | "calm";

const LOOKS: Record<Standing, [Tone, IconName]> = {
  queued: ["calm", "clock"],
  working: ["busy", "spinner"],
  running: ["busy", "spinner"],
  sleeping: ["held", "clock"],
  waiting: ["held", "clock"],
  retrying: ["held", "retry"],
  paused: ["calm", "pause"],
  blocked: ["bad", "alert"],
  succeeded: ["good", "check"],
  failed: ["bad", "cross"],
  timed_out: ["bad", "clock"],
  lost: ["bad", "alert"],
  expired: ["calm", "clock"],
  stopped: ["calm", "minus"],
  cancelled: ["calm", "minus"],
  rolled_back: ["calm", "back"],
};

const lookOf = (standing: string) => LOOKS[standing as Standing] ?? LOOKS.stopped;

export const toneOf = (standing: string) => `tone-${lookOf(standing)[0]}`;
export const standingOf = (run: Run): Standing => run.phase ?? run.status;

export function Status({ of }: { of: string }) {
  return (
    <span className={`status ${toneOf(of)}`}>
      <Icon name={lookOf(of)[1]} />
      {words(of)}
    </span>
  );
}

export function StatusMark({ of }: { of: string }) {
  return (
    <span className={`mark ${toneOf(of)}`} role="img" aria-label={words(of)}>
      <Icon name={lookOf(of)[1]} />
    </span>
  );
}
