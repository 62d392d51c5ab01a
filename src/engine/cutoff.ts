/** The part of an AbortSignal that a wait needs. Node takes longer to make a real one than to run a step. */
export interface Cutoff {
  readonly aborted: boolean;
  readonly reason: unknown;
  throwIfAborted(): void;
  addEventListener(type: "abort", listener: () => void): void;
  removeEventListener(type: "abort", listener: () => void): void;
}
