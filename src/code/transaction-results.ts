// A transaction step's result lies in the user's database, where the engine cannot delete it. So it is encrypted
// under the run's seed, which only the journal holds: once the run is erased or trimmed, nothing can read it.
import { randomBytes } from "node:crypto";
import type { Reader } from "../engine/reader.ts";
import { derive, NONCE_BYTES, seal, unseal } from "../store/encryption/keyring.ts";
import { invalid } from "../values/check.ts";
import type { Payload } from "../values/codec.ts";

/** No payload begins with it, so a result that was stored in the clear still reads. */
const MARK = "sealed:";

export interface Sealer {
  id: string;
  seed: string;
  reader: Pick<Reader, "load" | "events">;
}

export function sealResult({ id, seed }: Sealer, key: string, result: Payload): string {
  return `${MARK}${id}:${seal(derive(seed, key), randomBytes(NONCE_BYTES), result, key)}`;
}

function opened(seed: string, key: string, sealed: string): Payload | undefined {
  try {
    return unseal(derive(seed, key), sealed, key);
  } catch {
    return undefined;
  }
}

/** A child that an older release started has a random seed, which one that is started in its place does not share. */
async function openedByWriter({ reader }: Sealer, runId: string, key: string, sealed: string) {
  const { state } = await reader.load(runId);
  const seeds = (await reader.events(runId, 0, state.seq)).flatMap((event) =>
    "seed" in event ? event.seed : [],
  );
  return seeds.map((seed) => opened(seed, key, sealed)).find((result) => result !== undefined);
}

export async function unsealResult(run: Sealer, key: string, stored: string): Promise<Payload> {
  if (!stored.startsWith(MARK)) return stored;
  const [, writer = "", sealed = ""] = stored.split(":");
  const result = opened(run.seed, key, sealed) ?? (await openedByWriter(run, writer, key, sealed));
  if (result !== undefined) return result;
  throw invalid(
    `The transaction has committed, but its row ${key} in stepwell_transactions was altered and cannot be read. Restore the row, or delete it to have the transaction made again.`,
  );
}
