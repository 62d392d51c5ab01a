import { Store, useStore } from "../api/store.ts";

const SHOWN_MS = 6000;

const latest = new Store<{ text: string } | undefined>(undefined);

/** Says what a command did. */
export function toast(text: string): void {
  const shown = { text };
  latest.set(shown);
  setTimeout(() => latest.value === shown && latest.set(undefined), SHOWN_MS);
}

export function Toasts() {
  const shown = useStore(latest);
  return (
    <div className="toasts" role="status">
      {shown && <p>{shown.text}</p>}
    </div>
  );
}
