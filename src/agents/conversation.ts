// All that the journal says of one agent. Being a fold of it, this is the same on every node and after any
// crash, a retry forgets the turns that it leaves behind, and a fork inherits those that it keeps.
import { enclosingStep } from "../code/scope.ts";
import { isCancelled, isSettled, type JournalEvent } from "../kernel/events.ts";
import { decode, type Payload } from "../values/codec.ts";
import type { Usage } from "../values/run.ts";
import type { Line } from "./line.ts";
import type { NoAnswer, TranscriptEntry } from "./types.ts";

/** The names of a turn's notes. */
export const NOTES = { said: "transcript", memory: "memory", session: "session", clock: "clock" } as const;

export const closesAgent = (kind: string) => kind === "timed-out" || kind === "failed";

export class Conversation {
  /** The last note of a session's id. */
  session?: Payload;
  readonly memory: Payload[] = [];
  /** The session that is open in this process. */
  line?: Line;
  /** The open turns, in the order begun, with what each has spent. The first has the agent. */
  private readonly queue = new Map<string, Usage[]>();
  private readonly waiting = new Map<string, () => void>();
  private readonly said: { op: string; entry: Payload }[] = [];
  /** The events that closed the agent, in order. */
  private readonly closingSeqs: number[] = [];

  /** True when the event closes the turn. */
  record(op: string, event: JournalEvent): boolean {
    if (event.kind === "step.started") this.queue.set(op, this.queue.get(op) ?? []);
    else if (event.kind === "usage") this.queue.get(op)?.push(event.usage);
    else if (event.kind === "step.noted") this.note(op, event.note, event.value);
    const closed = isSettled(event) || isCancelled(event);
    // The next attempt of a step need not ask for the turn again, so it must not hold up others.
    if (closed || (event.kind === "step.lost" && enclosingStep(op))) {
      this.queue.delete(op);
      this.waiting.delete(op);
    }
    if (isCancelled(event) ? event.expired : this.endsBadly(event)) this.closingSeqs.push(event.seq);
    this.admit();
    return closed;
  }

  closedBetween(afterSeq: number, upToSeq: number): boolean {
    return (this.closingSeqs.findLast((seq) => seq <= upToSeq) ?? -1) > afterSeq;
  }

  /** Calls back once the turns ahead have closed. True if none is ahead. */
  enqueue(op: string, admitted: () => void): boolean {
    this.waiting.set(op, admitted);
    this.admit();
    return !this.waiting.has(op);
  }

  spentBy(op: string): Usage[] {
    return this.queue.get(op) ?? [];
  }

  /** The whole transcript, or one turn's. */
  transcript(op?: string): TranscriptEntry[] {
    const said = op === undefined ? this.said : this.said.filter((note) => note.op === op);
    return said.map(({ entry }) => decode(entry) as TranscriptEntry);
  }

  hangUp(): void {
    this.line?.close();
    this.line = undefined;
  }

  private admit(): void {
    if (this.waiting.size === 0) return;
    const [first = ""] = this.queue.keys();
    const admitted = this.waiting.get(first);
    this.waiting.delete(first);
    admitted?.();
  }

  private note(op: string, name: string, value: Payload): void {
    if (name === NOTES.said) this.said.push({ op, entry: value });
    else if (name === NOTES.memory) this.memory.push(value);
    else if (name === NOTES.session) this.session = value;
  }

  private endsBadly(event: JournalEvent): boolean {
    return (
      event.kind === "step.completed" &&
      event.unanswered === true &&
      closesAgent((decode(event.output) as NoAnswer).kind)
    );
  }
}
