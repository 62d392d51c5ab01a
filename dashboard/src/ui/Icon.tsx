/** Strokes on a grid of 16. */
const PATHS = {
  runs: "M2 8h2.5l2-5 3 10 2-5H14",
  workflows: "M5.5 2h5v3.5h-5zM1.5 10.5h5V14h-5zm8 0h5V14h-5zM8 5.5V8m-4 2.5V8h8v2.5",
  inbox: "M2 9l1.7-6h8.6L14 9v4H2zm0 0h3.5l1 1.7h3l1-1.7H14",
  apps: "M8 1.8l5.5 3v6.4l-5.5 3-5.5-3V4.8zM2.5 4.8L8 8l5.5-3.2M8 8v6.2",
  costs: "M3 13.5V8m5 5.5v-11m5 11V6",
  erasure: "M2.5 4.5h11M6 4.5v-2h4v2m-6 0l.6 9h6.8l.6-9",
  search: "M7 12A5 5 0 107 2a5 5 0 000 10zm3.7-1.3L14 14",
  check: "M3.5 8.5l3 3 6-7",
  cross: "M4 4l8 8m0-8l-8 8",
  clock: "M8 14A6 6 0 108 2a6 6 0 000 12zm0-9v3l2 1.5",
  spinner: "M8 2.5A5.5 5.5 0 112.5 8",
  pause: "M5.5 3.5v9m5-9v9",
  play: "M4.5 3l8 5-8 5z",
  retry: "M13 8a5 5 0 11-1.6-3.7L13 5.7m0-3.2v3.2H9.8",
  fork: "M4 2.5v11M4 10c0-3.5 8-1.5 8-5.5v-2",
  send: "M14 2L9.5 14 7 9 2 6.5zM7 9l7-7",
  stop: "M8 14A6 6 0 108 2a6 6 0 000 12zM3.8 3.8l8.4 8.4",
  alert: "M8 3v6m0 3.5v.1",
  minus: "M3.5 8h9",
  plus: "M3.5 8h9M8 3.5v9",
  fit: "M2.5 6V2.5H6m4 0h3.5V6m0 4v3.5H10m-4 0H2.5V10",
  copy: "M5.5 5.5h8v8h-8zm-3 5v-8h8",
  theme: "M13.5 9.5a5.7 5.7 0 11-7-7 4.9 4.9 0 007 7z",
  leave: "M6 2.5H3v11h3M10.5 5l3 3-3 3m3-3h-7",
  keyboard: "M1.5 4h13v8h-13zM4.5 6.7h.1m3.3 0H8m3.4 0h.1M5.5 9.5h5",
  back: "M10 3L5 8l5 5",
  person: "M8 7.5a2.5 2.5 0 100-5 2.5 2.5 0 000 5zm-5 6c.5-4.5 9.5-4.5 10 0",
};

export type IconName = keyof typeof PATHS;

export function Icon({ name }: { name: IconName }) {
  return (
    <svg className={`icon icon-${name}`} viewBox="0 0 16 16" aria-hidden="true">
      <path d={PATHS[name]} />
    </svg>
  );
}
