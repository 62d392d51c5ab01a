// Writes a turn's transcript twice: piece by piece to the run's stream, and joined up to the journal, where a
// later attempt, a retry and a fork find it.
import type { AttemptContext } from "../code/step-context.ts";
import { NOTES } from "./conversation.ts";
import type { TranscriptEntry } from "./types.ts";

/** Of a tool's title or output. */
export const MAX_TOOL_TEXT_LENGTH = 4000;
/** An agent's words go to the journal at the latest when this many have gathered. */
const TEXT_NOTE_LENGTH = 2000;

export class Recorder {
  /** A token that whoever reads the run must not learn. */
  secret?: string;
  private readonly context: AttemptContext;
  private text = "";

  constructor(context: AttemptContext) {
    this.context = context;
  }

  /** True once it is on disk. */
  keep(entry: TranscriptEntry, streamed = false): Promise<boolean> {
    this.flush();
    if (!streamed) void this.context.stream(entry);
    return this.context.keep(NOTES.said, entry);
  }

  /** For what the agent says and does, which comes in many small pieces. */
  add(entry: TranscriptEntry, streamed = false): void {
    if (entry.type === "tool") {
      const clip = (text: string) => this.hide(text).slice(0, MAX_TOOL_TEXT_LENGTH);
      void this.keep({ ...entry, title: clip(entry.title), text: entry.text && clip(entry.text) }, streamed);
    } else if (entry.type === "text" || entry.type === "thought") {
      if (!streamed) void this.context.stream({ ...entry, text: this.hide(entry.text) });
      if (entry.type === "text") this.text += entry.text;
      if (this.text.length >= TEXT_NOTE_LENGTH) this.flush();
    } else void this.keep(entry, streamed);
  }

  flush(): void {
    if (this.text) void this.context.keep(NOTES.said, { type: "text", text: this.hide(this.text) });
    this.text = "";
  }

  private hide(text: string): string {
    return this.secret ? text.replaceAll(this.secret, "<token>") : text;
  }
}
