import { vi } from "vitest";

export const range = (count) => Array.from({ length: count }, (_, index) => index);

/** The answers that a method of the engine's store gave while `work` ran. */
export async function answersOf({ core }, method, work) {
  const spy = vi.spyOn(core.store, method);
  await work();
  const answers = spy.mock.results.map(({ value }) => value);
  spy.mockRestore();
  return Promise.all(answers);
}

/** How much text of journals `work` read. */
export async function lengthRead(engine, work) {
  const chunks = (await answersOf(engine, "journals", work))
    .flat()
    .flatMap(({ snapshot, chunks }) => [...chunks, snapshot ?? { text: "" }]);
  return chunks.reduce((sum, { text }) => sum + text.length, 0);
}
