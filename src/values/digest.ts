import { hash } from "node:crypto";

/** A short, URL-safe stand-in for text of any length: 132 bits of its SHA-256. */
export function digest(...parts: (string | number)[]): string {
  return hash("sha256", JSON.stringify(parts), "base64url").slice(0, 22);
}
