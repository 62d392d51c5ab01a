import Database from "better-sqlite3";
import { floor } from "./floor.js";

export function open({ db }) {
  const sqlite = new Database(db);
  sqlite.exec(`
    PRAGMA journal_mode = WAL;
    PRAGMA synchronous = FULL;
    CREATE TABLE runs (id INTEGER PRIMARY KEY, epoch INTEGER, seq INTEGER, status TEXT);
    CREATE TABLE journal (run INTEGER, seq INTEGER, kind TEXT, data TEXT, PRIMARY KEY (run, seq)) WITHOUT ROWID;
  `);
  const writeRun = sqlite.prepare(`
    INSERT INTO runs VALUES (?, ?, ?, ?)
    ON CONFLICT DO UPDATE SET seq = excluded.seq, status = excluded.status WHERE epoch = excluded.epoch AND seq = ?
  `);
  const writeEntry = sqlite.prepare("INSERT INTO journal VALUES (?, ?, ?, ?)");

  const commit = sqlite.transaction((runs, entries) => {
    let written = 0;
    for (const run of runs)
      written += writeRun.run(run.id, run.epoch, run.seq, run.status, run.storedSeq).changes;
    for (const { run, seq, kind, data } of entries) writeEntry.run(run.id, seq, kind, data);
    return written;
  });
  return floor({ commit: commit.immediate, close: () => void sqlite.close() });
}
