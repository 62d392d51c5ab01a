/** The text in a file or a body: UTF-8, with or without a byte order mark. */
export function decodeText(bytes: Uint8Array): string {
  try {
    return new TextDecoder("utf-8", { fatal: true }).decode(bytes);
  } catch (cause) {
    throw new Error("It is not UTF-8 text. Use UTF-8 as its encoding.", { cause });
  }
}
