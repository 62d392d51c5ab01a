// A batch crosses to the SQLite thread as one string, which is copied ten times faster than its objects are cloned.
import { invalid } from "../../values/check.ts";
import type { RecordWrite, RunWrite, Write } from "../store.ts";

/** Stored text never holds it. */
const SEPARATOR = "\0";

// Each part begins with its tag. The parts after a `write` belong to that write.
const TAG = {
  write: "w",
  run: "r",
  text: "t",
  row: "o",
  snapshot: "s",
  remove: "x",
  record: "c",
  value: "v",
  due: "d",
  expect: "e",
  missing: "m",
} as const;

export function pack(writes: Write[]): string {
  const fields: (string | number)[] = [];
  for (const { token, run, records } of writes) {
    fields.push(TAG.write, token);
    if (run) {
      const { runId, seq, text, row, snapshot, remove } = run;
      fields.push(TAG.run, runId, seq);
      if (text !== undefined) fields.push(TAG.text, text);
      if (row) fields.push(TAG.row, row.project, row.workflow, row.standing, row.updatedAt, row.owner ?? "");
      if (snapshot) fields.push(TAG.snapshot, snapshot.seq, snapshot.text);
      if (remove) fields.push(TAG.remove);
    }
    for (const { space, key, value, dueAt, expect } of records) {
      fields.push(TAG.record, space, key);
      if (value !== undefined) fields.push(TAG.value, value);
      if (dueAt !== undefined) fields.push(TAG.due, dueAt);
      if (expect === null) fields.push(TAG.missing);
      else if (expect !== undefined) fields.push(TAG.expect, expect);
    }
  }
  fields.push(fields.length);
  return fields.join(SEPARATOR);
}

export function unpack(packed: string): Write[] {
  const fields = packed.split(SEPARATOR);
  // A separator inside a field would shift every later one into another run's write.
  if (Number(fields.pop()) !== fields.length) throw invalid("Stored text may not hold a NUL character.");
  const writes: Write[] = [];
  let at = 0;
  const next = () => fields[at++] as string;
  let write!: Write;
  let run!: RunWrite;
  let record!: RecordWrite;
  while (at < fields.length) {
    const tag = next();
    if (tag === TAG.write) {
      write = { token: next(), run: undefined, records: [] };
      writes.push(write);
    } else if (tag === TAG.run) write.run = run = { runId: next(), seq: Number(next()) };
    else if (tag === TAG.text) run.text = next();
    else if (tag === TAG.row)
      run.row = {
        runId: run.runId,
        project: next(),
        workflow: next(),
        standing: next(),
        updatedAt: Number(next()),
        owner: next() || null,
      };
    else if (tag === TAG.snapshot) run.snapshot = { seq: Number(next()), text: next() };
    else if (tag === TAG.remove) run.remove = true;
    else if (tag === TAG.record) {
      record = { space: next(), key: next() };
      write.records.push(record);
    } else if (tag === TAG.value) record.value = next();
    else if (tag === TAG.due) record.dueAt = Number(next());
    else record.expect = tag === TAG.missing ? null : next();
  }
  return writes;
}
