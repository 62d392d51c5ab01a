// The contract of src/store/store.ts in the plainest code, to compare the real stores with.
export const byBytes = (a, b) => Buffer.compare(Buffer.from(a), Buffer.from(b));
const idOf = ({ space, key }) => JSON.stringify([space, key]);

export class Model {
  chunks = [];
  rows = new Map();
  snapshots = new Map();
  records = new Map();

  commit(writes) {
    return writes.map(({ token, run, records }) => {
      const holds = (record) =>
        record.expect === undefined || record.expect === (this.records.get(idOf(record))?.version ?? null);
      if (!records.every(holds) || (run && this.chunksOf(run.runId).some(({ seq }) => seq === run.seq)))
        return false;
      if (run?.seq > 0 && !this.rows.has(run.runId)) return false;
      if (run?.remove) {
        this.chunks = this.chunks.filter(({ runId }) => runId !== run.runId);
        this.rows.delete(run.runId);
        this.snapshots.delete(run.runId);
      }
      if (run?.text !== undefined) this.chunks.push(run);
      if (run?.row) this.rows.set(run.runId, run.row);
      if (run?.snapshot) this.snapshots.set(run.runId, run.snapshot);
      for (const { space, key, value, dueAt = null } of records) {
        if (value === undefined) this.records.delete(idOf({ space, key }));
        else this.records.set(idOf({ space, key }), { space, key, value, dueAt, version: token });
      }
      return true;
    });
  }

  chunksOf(id) {
    return this.chunks
      .filter(({ runId }) => runId === id)
      .map(({ seq, text }) => ({ seq, text }))
      .sort((a, b) => a.seq - b.seq);
  }

  journals(queries) {
    return queries.map(({ runId, from, maxLength = Infinity }) => {
      const all = this.chunksOf(runId);
      const snapshot = from === undefined ? this.snapshots.get(runId) : undefined;
      const first = snapshot?.seq ?? all.findLast(({ seq }) => seq <= from)?.seq ?? 0;
      const rest = all.filter(({ seq }) => seq >= first);
      const lengthBefore = (index) => rest.slice(0, index).reduce((sum, { text }) => sum + text.length, 0);
      return { snapshot, chunks: rest.filter((_, index) => lengthBefore(index) <= maxLength) };
    });
  }

  heads(runIds) {
    return runIds.map((runId) => this.chunksOf(runId).at(-1)?.seq ?? -1);
  }

  runs({ project, standings, workflow, after, limit }) {
    const order = (a, b) => b.updatedAt - a.updatedAt || byBytes(b.runId, a.runId);
    return [...this.rows.values()]
      .filter((row) => row.project === project && standings.includes(row.standing))
      .filter((row) => (workflow ?? row.workflow) === row.workflow && (!after || order(after, row) < 0))
      .sort(order)
      .slice(0, limit);
  }

  projects() {
    return [...new Set([...this.rows.values()].map(({ project }) => project))];
  }

  owners() {
    return [...new Set([...this.rows.values()].flatMap(({ owner }) => owner ?? []))];
  }

  ownedBy(node) {
    return [...this.rows.values()].filter(({ owner }) => owner === node).map(({ runId }) => runId);
  }

  get(ids) {
    return ids.map((id) => this.records.get(idOf(id)));
  }

  within(spaces, prefix = "") {
    return [...this.records.values()].filter(
      ({ space, key }) => spaces.includes(space) && key.startsWith(prefix),
    );
  }

  scan({ space, prefix, after, limit }) {
    return this.within([space], prefix)
      .filter(({ key }) => after === undefined || byBytes(key, after) > 0)
      .sort((a, b) => byBytes(a.key, b.key))
      .slice(0, limit);
  }

  scans(queries) {
    return queries.map((query) => this.scan(query));
  }

  /** Records that fall due together may be taken in any order: `preferred` says which went first. */
  take({ spaces, prefix, now, leaseMs, limit }, preferred) {
    const place = (record) => preferred.findIndex((other) => idOf(other) === idOf(record)) + 1 || limit + 1;
    const timed = this.within(spaces, prefix).filter(({ dueAt }) => dueAt !== null);
    const records = timed
      .filter(({ dueAt }) => dueAt <= now)
      .sort((a, b) => a.dueAt - b.dueAt || place(a) - place(b))
      .slice(0, limit);
    for (const record of records) record.dueAt = now + leaseMs;
    return { records, nextDueAt: timed.length > 0 ? Math.min(...timed.map(({ dueAt }) => dueAt)) : null };
  }
}
