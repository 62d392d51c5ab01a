// Reads what a client sent, for either transport.
import { ErrorCode } from "@modelcontextprotocol/sdk/types.js";
import { messageOf } from "../values/errors.ts";
import { refuseRounding } from "../values/rounding.ts";

const utf8 = new TextDecoder("utf-8", { fatal: true });

export const refusal = (code: ErrorCode, message: string, id: unknown = null) => ({
  jsonrpc: "2.0",
  id,
  error: { code, message },
});

/** The SDK's own reading would round a 64-bit id in a run's input without a word. */
export function readMessage(bytes: Uint8Array): { message: unknown } | { refused: object } {
  let text: string;
  let message: { id?: unknown } | null;
  try {
    text = utf8.decode(bytes);
    message = JSON.parse(text);
  } catch (error) {
    return {
      refused: refusal(ErrorCode.ParseError, `The message is not JSON in UTF-8: ${messageOf(error)}`),
    };
  }
  try {
    refuseRounding(text, "the message");
    return { message };
  } catch (error) {
    return { refused: refusal(ErrorCode.InvalidParams, messageOf(error), message?.id) };
  }
}
