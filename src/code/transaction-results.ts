// A transaction step's result lies in the user's database, where the engine cannot delete it. So it is encrypted
// under the run's seed, which only the journal holds: once the run is erased or trimmed, nothing can read it.
import { randomBytes } from "node:crypto";
import { derive, NONCE_BYTES, seal, unseal } from "../store/encryption/keyring.ts";
import { invalid } from "../values/check.ts";
import type { Payload } from "../values/codec.ts";

/** No payload begins with it, so a result that was stored in the clear still reads. */
const MARK = "sealed:";

export function sealResult(seed: string, key: string, result: Payload): string {
  return MARK + seal(derive(seed, key), randomBytes(NONCE_BYTES), result, key);
}

export function unsealResult(seed: string, key: string, stored: string): Payload {
  if (!stored.startsWith(MARK)) return stored;
  try {
    return unseal(derive(seed, key), stored.slice(MARK.length), key);
  } catch {
    throw invalid(
      `The transaction has committed, but its row ${key} in stepwell_transactions was altered and cannot be read. Restore the row, or delete it to have the transaction made again.`,
    );
  }
}
