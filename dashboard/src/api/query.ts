// Reads that keep themselves fresh. Every read is audited, so a page that nobody is using asks seldom or not at all.
import { useEffect, useEffectEvent, useState } from "react";
import { isPassing } from "../../../src/client/connection.ts";
import { online } from "./client.ts";
import { Store, useStore } from "./store.ts";

const IN_USE_MS = 3000;
const UNUSED_MS = 30_000;
const UNUSED_AFTER_MS = 120_000;

export const visible = new Store(!document.hidden);
document.addEventListener("visibilitychange", () => visible.set(!document.hidden));

const commands = new Store(0);
/** After a command: everything on the page is read again. */
export const refreshAll = () => commands.set(commands.value + 1);
online.subscribe(() => online.value && refreshAll());

let usedAt = Date.now();
const inUse = () => Date.now() - usedAt < UNUSED_AFTER_MS;
for (const type of ["pointermove", "pointerdown", "keydown"]) {
  addEventListener(type, () => {
    if (!inUse()) refreshAll();
    usedAt = Date.now();
  });
}

export interface Query<Data> {
  /** The last good answer, which outlasts a lost connection. */
  data?: Data;
  error?: unknown;
}

interface Options {
  /** The pause between reads while the page is in use. `false`: read once. */
  everyMs?: number | false;
  /** Reads again when this changes, and shows the old answer meanwhile. */
  revision?: unknown;
}

/** `key` names all that `read` depends on. */
export function useQuery<Data>(
  key: unknown[],
  read: () => Promise<Data>,
  options: Options = {},
): Query<Data> {
  const { everyMs = IN_USE_MS, revision } = options;
  const id = JSON.stringify(key);
  const [answer, setAnswer] = useState<Query<Data> & { id: string }>();
  const [reader, setReader] = useState<{ again(): void }>();
  const load = useEffectEvent(read);

  useEffect(() => {
    let timer: number | undefined;
    let [busy, stale, stopped] = [false, false, false];
    const again = async () => {
      stale = true;
      if (busy || stopped) return;
      [busy, stale] = [true, false];
      clearTimeout(timer);
      let pauseMs = everyMs && (inUse() ? everyMs : Math.max(everyMs, UNUSED_MS));
      try {
        const data = await load();
        if (!stopped) setAnswer({ id, data });
      } catch (error) {
        if (isPassing(error)) pauseMs = IN_USE_MS;
        if (!stopped)
          setAnswer((old) => ({
            id,
            error,
            data: old?.id === id && isPassing(error) ? old.data : undefined,
          }));
      }
      busy = false;
      if (stale) void again();
      else if (pauseMs && !stopped) timer = window.setTimeout(() => visible.value && again(), pauseMs);
    };
    void again();
    const stops = [commands.subscribe(again), visible.subscribe(() => visible.value && again())];
    setReader({ again });
    return () => {
      stopped = true;
      clearTimeout(timer);
      for (const stop of stops) stop();
    };
  }, [id, everyMs]);

  const [readAt, setReadAt] = useState(revision);
  useEffect(() => {
    if (revision === readAt) return;
    setReadAt(revision);
    reader?.again();
  }, [revision, readAt, reader]);

  return answer?.id === id ? answer : {};
}

export const useVisible = () => useStore(visible);
