import type { TranscriptEntry } from "../../../src/agents/types.ts";
import { plural, words } from "../ui/format.ts";
import { Code, Section } from "../ui/Value.tsx";
import { useChunks } from "./useChunks.ts";

const PROMPTS = { first: "Prompt", nudge: "Nudge", reply: "Reply", resume: "Resumed" };
const SPEAKERS: Record<string, string> = { text: "Agent", invalid: "Answer refused" };

function headingOf(entry: TranscriptEntry): string {
  if (entry.type === "prompt") return PROMPTS[entry.kind];
  if (entry.type === "tool") return `Tool ${entry.status}: ${entry.title}`;
  return SPEAKERS[entry.type] ?? words(entry.type);
}

/** An agent's words come in pieces. */
function joined(entries: TranscriptEntry[]): (TranscriptEntry & { index: number })[] {
  const whole: ReturnType<typeof joined> = [];
  for (const [index, entry] of entries.entries()) {
    const last = whole.at(-1);
    if ((entry.type === "text" || entry.type === "thought") && last?.type === entry.type)
      last.text += entry.text;
    else whole.push({ ...entry, index });
  }
  return whole;
}

export function Transcript({ entries }: { entries: TranscriptEntry[] }) {
  const nudges = entries.filter((entry) => entry.type === "prompt" && entry.kind === "nudge").length;
  return (
    <Section title="Transcript" aside={nudges > 0 && plural(nudges, "nudge")}>
      <ol className="transcript">
        {joined(entries).map((entry) => (
          <li key={entry.index} data-type={entry.type}>
            <span className="speaker">{headingOf(entry)}</span>
            {entry.type === "answer" ? <Code value={entry.value} /> : entry.text && <p>{entry.text}</p>}
          </li>
        ))}
      </ol>
    </Section>
  );
}

/** The stream has each word as it is said, which the journal gets only later. */
export function LiveTranscript({
  runId,
  op,
  earlier,
}: {
  runId: string;
  op: string;
  earlier: TranscriptEntry[];
}) {
  return <Transcript entries={earlier.concat(useChunks(runId, op).chunks as TranscriptEntry[])} />;
}
