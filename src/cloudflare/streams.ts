// A step may return a stream of bytes. It is stored whole, and read back as a new stream.
import { quote, StepwellError } from "../values/errors.ts";
import { MAX_VALUE_BYTES } from "../values/limits.ts";

const KEY = "$cloudflare.stream";

export async function storedStream(stream: ReadableStream, step: string): Promise<object> {
  const chunks: Uint8Array[] = [];
  let length = 0;
  for await (const chunk of stream) {
    if (!(chunk instanceof Uint8Array))
      throw new StepwellError(
        "value_not_storable",
        `The stream of step ${quote(step)} holds ${quote(chunk)}. Give it only bytes.`,
      );
    chunks.push(chunk);
    length += chunk.length;
    // Storing what was read so far is refused with the limit's own message.
    if (length > MAX_VALUE_BYTES) break;
  }
  return { [KEY]: Buffer.concat(chunks) };
}

export function restored(output: unknown): unknown {
  const bytes = (output as { [KEY]?: unknown } | null | undefined)?.[KEY];
  return bytes instanceof Uint8Array ? new Blob([bytes]).stream() : output;
}
