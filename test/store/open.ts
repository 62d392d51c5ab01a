import { onTestFinished } from "vitest";
import { openStore } from "../../src/store/open.ts";

/** A store that closes with the test. */
export async function open(db, schema = undefined) {
  const store = await openStore({ db, schema });
  onTestFinished(() => store.close());
  return store;
}

let tokens = 0;

export const write = (records, run = undefined) => ({ token: `t${tokens++}`, records, run });
