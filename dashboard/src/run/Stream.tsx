import { Refusal } from "../ui/Notices.tsx";
import { Section } from "../ui/Value.tsx";
import { oneLine } from "../ui/value-text.ts";
import { useChunks } from "./useChunks.ts";

const MAX_CHUNKS = 5000;

/** Text is joined up, and any other chunk gets a line. */
export function Stream({ runId, op }: { runId: string; op: string }) {
  const { chunks, error } = useChunks(runId, op);
  const pieces = chunks
    .slice(-MAX_CHUNKS)
    .map((chunk) => (typeof chunk === "string" ? chunk : `${oneLine(chunk, 1000)}\n`));
  return (
    <Section title="Stream" aside={chunks.length > MAX_CHUNKS && "Its latest part"}>
      <Refusal error={error} />
      <pre className="code">{pieces.join("")}</pre>
    </Section>
  );
}
