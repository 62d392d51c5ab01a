// When to nudge an agent, and when to give up on it. Pure: time is passed in. Deadlines are no part of it,
// so nothing here can move one.

export const QUIET_MS = 30_000;
export const NUDGE_WINDOW_MS = 120_000;
export const DEFAULT_HOLD_MS = 120_000;
export const MIN_HOLD_MS = 30_000;

export interface NudgeRules {
  nudge: boolean;
  /** See `AgentRuntime`. */
  lingers?: boolean;
  patient?: boolean;
}

export interface NudgeState {
  /** When the agent was last heard. Absent while it is working on a prompt. */
  quietSince?: number;
  nudgedAt?: number;
  heldUntil?: number;
  /** It waits for a person. */
  asking?: boolean;
}

export type NudgeEvent =
  { type: "prompted" | "nudged" | "stopped" | "heard" | "asked" } | { type: "waiting"; ms?: number };

export function moved(state: NudgeState, event: NudgeEvent, now: number): NudgeState {
  switch (event.type) {
    case "prompted":
      return {};
    case "nudged":
      return { nudgedAt: now };
    case "stopped":
      return { ...state, quietSince: now };
    case "heard":
      return state.quietSince === undefined ? state : { ...state, quietSince: now };
    case "asked":
      return { ...state, asking: true };
    case "waiting": {
      const heldUntil = now + Math.max(event.ms ?? DEFAULT_HOLD_MS, MIN_HOLD_MS);
      return { ...state, nudgedAt: undefined, heldUntil };
    }
  }
}

/** What happens next if the agent does nothing. */
export function nextMove(
  { quietSince, nudgedAt, heldUntil = 0, asking }: NudgeState,
  { nudge, lingers, patient }: NudgeRules,
): { move: "nudge" | "give up"; at: number } | undefined {
  if (asking) return undefined;
  if (nudgedAt !== undefined && lingers) return { move: "give up", at: nudgedAt + NUDGE_WINDOW_MS };
  if (quietSince === undefined || (patient && !nudge)) return undefined;
  if (nudgedAt !== undefined || !nudge) return { move: "give up", at: Math.max(quietSince, heldUntil) };
  return { move: "nudge", at: Math.max(quietSince + (lingers ? QUIET_MS : 0), heldUntil) };
}
