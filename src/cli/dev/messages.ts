// What `stepwell dev` and the process that it starts for each save say to each other.
import type { AppsOptions } from "../../server/apps/hosting.ts";

export interface Serving {
  db: string;
  port?: number;
  host?: string;
  apps: AppsOptions;
  /** Whom to make a link for. */
  signIn?: string;
  /** Why it has no workflows. */
  problem?: string;
}

export type Order = { serve: Serving } | { problem: string } | { stop: true };

/** The answer to being started. */
export interface Loading {
  files?: string[];
  problem?: string;
}

/** The answer to `serve`. */
export type Listening =
  | { url: string; link?: string; workflows: string[]; problem?: string; refusal?: undefined }
  | { refusal: { code: string; message: string } };
