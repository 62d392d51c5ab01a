// Sends one call over HTTP. It follows no redirect, and sets no time limit of its own.
import { Agent, type Dispatcher } from "undici";
import { MAX_ANSWER_BYTES } from "./limits.ts";
import type { FlowCall, FlowReply } from "./types.ts";

/** Every timeout that undici has by default, switched off. */
export const NO_TIMEOUTS = { headersTimeout: 0, bodyTimeout: 0, connectTimeout: 0 };

/** Its idle connections keep no process alive. */
export const patientAgent = () => new Agent(NO_TIMEOUTS);

export function postCall(
  dispatcher: Dispatcher,
  { origin, path }: { origin: string; path: string },
  call: FlowCall,
): Promise<FlowReply> {
  return new Promise((resolve, reject) => {
    const chunks: Buffer[] = [];
    let bytes = 0;
    let head: Omit<FlowReply, "body">;
    let request: Dispatcher.DispatchController | undefined;
    const finish = () => resolve({ ...head, body: Buffer.concat(chunks) });
    let aborted: Error | undefined;
    call.onAbort(() => {
      aborted = new Error("The try is over.");
      reject(aborted);
      request?.abort(aborted);
    });
    dispatcher.dispatch(
      { origin, path, method: "POST", headers: call.headers, body: call.body },
      {
        onRequestStart(controller) {
          request = controller;
          if (aborted) controller.abort(aborted);
        },
        onResponseStart(_, status, headers) {
          head = {
            status,
            retryAfter: headers["retry-after"]?.toString(),
            usage: headers["stepwell-usage"]?.toString(),
            sensitive: headers["stepwell-sensitive"]?.toString(),
          };
        },
        onResponseData(controller, chunk) {
          chunks.push(chunk);
          bytes += chunk.length;
          if (bytes <= MAX_ANSWER_BYTES) return;
          finish();
          controller.abort(new Error("The answer is too large."));
        },
        onResponseEnd: finish,
        onResponseError: (_, error) => reject(error),
      },
    );
  });
}
