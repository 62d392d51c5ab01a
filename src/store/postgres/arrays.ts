// Arrays in Postgres's binary form. As text, every quote in a journal would be escaped here and unescaped there.

const OID = { int4: 23, text: 25, float8: 701 };
const HEADER_BYTES = 20;

type Maybe<T> = T | null | undefined;

function array<T>(
  oid: number,
  items: readonly Maybe<T>[],
  bytesOf: (item: T) => number,
  write: (buffer: Buffer, item: T, at: number) => number,
): Buffer {
  let size = HEADER_BYTES + 4 * items.length;
  for (const item of items) if (item != null) size += bytesOf(item);
  const buffer = Buffer.allocUnsafe(size);
  // One dimension, which may hold nulls; then the element type, the length and the first index.
  let at = 0;
  for (const word of [1, 1, oid, items.length, 1]) at = buffer.writeInt32BE(word, at);
  for (const item of items) {
    const bytes = item == null ? -1 : write(buffer, item, at + 4);
    at = buffer.writeInt32BE(bytes, at) + Math.max(bytes, 0);
  }
  return buffer;
}

const writeText = (buffer: Buffer, item: string, at: number) => buffer.write(item, at);
const writeInt = (buffer: Buffer, item: number, at: number) => buffer.writeInt32BE(item, at) - at;
const writeFloat = (buffer: Buffer, item: number, at: number) => buffer.writeDoubleBE(item, at) - at;

export const texts = (items: readonly Maybe<string>[]) =>
  array(OID.text, items, Buffer.byteLength, writeText);
export const ints = (items: readonly Maybe<number>[]) => array(OID.int4, items, () => 4, writeInt);
export const floats = (items: readonly Maybe<number>[]) => array(OID.float8, items, () => 8, writeFloat);
