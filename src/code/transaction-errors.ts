import { invalid } from "../values/check.ts";

/** Never retried, since what the body committed by itself would be written again. */
export const endedByBody = () =>
  invalid(
    "The body of a transaction step ended the transaction itself. Leave COMMIT and ROLLBACK to Stepwell, and throw to roll back.",
  );
