// What passes between the host and an app's process. Pages and outbound calls are streams, and go over sockets.
// Steps go as messages, so that what a step prints arrives before its answer, and no page can reach one.

/** Stands for the request or step being served. Only the host knows whose it is. */
export const TICKET_HEADER = "x-wirl-ticket";
/** On a page: its own origin. On an outbound call: where it is going. */
export const ORIGIN_HEADER = "x-wirl-origin";
/** On an outbound call that a redirect has led away from the origin that the app asked for. */
export const STRAYED_HEADER = "x-wirl-strayed";

export interface GuestSetup {
  /** Holds its code and sockets, and goes when it does. */
  dir: string;
  module: string;
  database: string;
  pagesSocket: string;
  outboundSocket: string;
}

export type ToGuest =
  | { kind: "ping" }
  | { kind: "step"; ticket: string; url: string; headers: Record<string, string>; body: string }
  | { kind: "abort"; ticket: string };

export type FromGuest =
  | { kind: "ready" | "pong" }
  | { kind: "broken"; message: string }
  | { kind: "log"; ticket?: string; line: string }
  | { kind: "threw"; ticket: string; message: string }
  | {
      kind: "answer";
      ticket: string;
      status: number;
      retryAfter?: string;
      usage?: string;
      sensitive?: string;
      body: Uint8Array;
    };
