import { useEffect, useEffectEvent } from "react";

const CHORD_MS = 1000;

let chordUntil = 0;

/** Keys by name. `"g r"` is g and then r. None applies while the reader types or a dialog is open. */
export function useShortcuts(actions: Record<string, () => void>): void {
  const onKey = useEffectEvent((event: KeyboardEvent) => {
    const typing = (event.target as Element).closest("input, textarea, select");
    if (typing || event.metaKey || event.ctrlKey || event.altKey || document.querySelector("dialog[open]"))
      return;
    const action = (event.timeStamp < chordUntil && actions[`g ${event.key}`]) || actions[event.key];
    if (event.key === "g") chordUntil = event.timeStamp + CHORD_MS;
    if (!action) return;
    event.preventDefault();
    action();
  });
  useEffect(() => {
    addEventListener("keydown", onKey);
    return () => removeEventListener("keydown", onKey);
  }, []);
}

/** Moves the focus among the page's rows or nodes. */
export function focusRow(step: 1 | -1): void {
  const rows = [...document.querySelectorAll<HTMLElement>("main .row-link, main a.node-face")];
  const index = rows.indexOf(document.activeElement as HTMLElement);
  rows[index < 0 ? 0 : index + step]?.focus();
}
