import { useEffect, useState } from "react";
import type { RunOverview } from "../../../src/server/operations/overviews.ts";
import { api } from "../api/client.ts";
import { useVisible } from "../api/query.ts";
import { useStore } from "../api/store.ts";
import { Feed } from "./feed.ts";

export function useFeed({ run, eventCount }: RunOverview) {
  const [feed] = useState(() => new Feed(api.runs, run.runId, eventCount));
  // A browser has six connections to a server, so a tab out of sight must not hold one.
  const visible = useVisible();

  // biome-ignore lint/correctness/useExhaustiveDependencies: a stream ends with its run, so a retry needs a new one.
  useEffect(() => {
    if (!visible) return;
    const stop = new AbortController();
    void feed.follow(stop.signal);
    return () => stop.abort();
  }, [feed, visible, run.generation]);

  useEffect(() => {
    const stop = new AbortController();
    void feed.readEarlier(stop.signal);
    return () => stop.abort();
  }, [feed]);

  return { reading: useStore(feed.reading), readEarlier: () => feed.readEarlier() };
}
