import { useEffect, useState } from "react";
import { api } from "../api/client.ts";
import { useVisible } from "../api/query.ts";

const DRAW_EVERY_MS = 60;

/** What one step has streamed, as it comes. */
export function useChunks(runId: string, op: string): { chunks: unknown[]; error?: unknown } {
  const [read, setRead] = useState<ReturnType<typeof useChunks>>({ chunks: [] });
  const visible = useVisible();
  useEffect(() => {
    if (!visible) return;
    const stop = new AbortController();
    let chunks: unknown[] = [];
    let drawing: number | undefined;
    const draw = () => {
      drawing = undefined;
      setRead({ chunks });
    };
    const follow = async () => {
      for await (const entry of api.runs.stream(runId, { signal: stop.signal })) {
        if (entry.op !== op) continue;
        if (entry.reset) chunks = [];
        else chunks.push(entry.chunk);
        if (!drawing) drawing = window.setTimeout(draw, DRAW_EVERY_MS);
      }
    };
    follow().catch((error) => stop.signal.aborted || setRead({ chunks, error }));
    return () => stop.abort();
  }, [runId, op, visible]);
  return read;
}
