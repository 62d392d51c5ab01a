import type { Run, Sender } from "../../../src/values/run.ts";

const NUMBER = new Intl.NumberFormat("en");
const CENTS = new Intl.NumberFormat("en", { style: "currency", currency: "USD" });
const UNDER_A_CENT = new Intl.NumberFormat("en", {
  style: "currency",
  currency: "USD",
  maximumSignificantDigits: 2,
});

export const number = NUMBER.format;
export const dollars = (usd: number) => (usd > 0 && usd < 0.01 ? UNDER_A_CENT : CENTS).format(usd);
export const plural = (count: number, noun: string) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;
/** Counting stopped at `upTo`. */
export const bounded = (count: number, upTo: number) => (count < upTo ? number(count) : `${upTo - 1}+`);

/** `timed_out` as "Timed out". */
export const words = (code: string) => code.charAt(0).toUpperCase() + code.slice(1).replaceAll("_", " ");

/** A hosted app's keys begin with its name. */
export const isScheduled = ({ idempotencyKey }: Run) => /^([\w-]+\/)?schedule:/.test(idempotencyKey ?? "");

export const nameOf = (sender: Sender) => String(sender.email ?? sender.name ?? sender.keyId ?? sender.via);
