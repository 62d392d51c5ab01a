// What `stepwell doctor` reports, whichever the store.
import { DAY_MS } from "../values/units.ts";
import { FORMAT_VERSION } from "./store.ts";

export interface Finding {
  check: string;
  detail: string;
  /** Null when all is well. */
  remedy: string | null;
}

const MIN_DAYS_OF_ROOM = 14;

export function finding(check: string, detail: string, remedy?: string | false): Finding {
  return { check, detail, remedy: remedy || null };
}

export const formatFinding = () => finding("format", `Format ${FORMAT_VERSION}, which this release reads.`);

const megabytes = (bytes: number) =>
  `${(bytes / 1e6).toLocaleString("en-US", { maximumFractionDigits: 1 })} MB`;

/** `since` is when the oldest run was last changed. The rate is taken over a day at least. */
export function growthFinding(bytes: number, since: number | null, freeBytes?: number): Finding {
  const perDay = bytes / Math.max(1, (Date.now() - (since ?? Date.now())) / DAY_MS);
  const size = `${megabytes(bytes)}, about ${megabytes(perDay)} a day since its oldest run`;
  if (freeBytes === undefined)
    return finding(
      "growth",
      `${size}. The server's free disk cannot be seen from here: give it with --free-disk-gb to have it checked.`,
    );
  // Erasure rewrites the file, which takes as much room again.
  const tight = freeBytes < Math.max(bytes, perDay * MIN_DAYS_OF_ROOM);
  return finding(
    "growth",
    `${size}; ${megabytes(freeBytes)} of disk is free.`,
    tight && "Add disk, or set `retention` so that old runs are deleted.",
  );
}
