import type { Core } from "../core.ts";
import { dispatch, MAIL_SPACE } from "../dispatch.ts";
import { BEATS_PER_LEASE, hasExited, NODE_SPACE } from "../membership.ts";

const MAX_NODES = 10_000;

/** Frees the runs of dead nodes. It goes by who owns runs, so no run is orphaned by a missing record. */
export class Reaper {
  private readonly core: Core;
  /** Since when each node has been seen without a lease, with the database answering all the while. */
  private suspects = new Map<string, number>();
  private lookedAt = 0;
  private busy = false;

  constructor(core: Core) {
    this.core = core;
  }

  async reap(): Promise<void> {
    const { core } = this;
    if (this.busy || core.roots?.size === 0) return;
    this.busy = true;
    try {
      await Promise.all((await this.findDead()).map((node) => this.free(node)));
    } catch (error) {
      this.suspects.clear();
      throw error;
    } finally {
      this.busy = false;
    }
  }

  private async findDead(): Promise<string[]> {
    const { store, clock, settings, id } = this.core;
    const owners = await store.owners();
    const records = new Map(
      (await store.scan({ space: NODE_SPACE, limit: MAX_NODES })).map((record) => [record.key, record]),
    );
    // Mail can be left for a node that has gone since, by a sender that then dies.
    const [mail] = await store.scan({ space: MAIL_SPACE, limit: 1 });
    if (mail) owners.push(mail.key.slice(0, mail.key.indexOf("/")));
    const now = clock.now();
    const graceMs = (2 * settings.leaseMs) / BEATS_PER_LEASE;
    // After an outage every lease has run out. Nobody is judged until this node's own beats have landed for a while.
    const steady =
      (records.get(id)?.dueAt ?? 0) > now + settings.leaseMs - graceMs &&
      now - this.lookedAt < settings.leaseMs + 1000;
    const earlier = this.suspects;
    this.suspects = new Map();
    this.lookedAt = now;
    return [...new Set([...owners, ...records.keys()])].filter((node) => {
      const record = records.get(node);
      if (node === id) return false;
      if (record && hasExited(record)) return true;
      if ((record?.dueAt ?? 0) > now) return false;
      const since = (steady && earlier.get(node)) || now;
      this.suspects.set(node, since);
      return now - since >= graceMs;
    });
  }

  private async free(node: string): Promise<void> {
    const { core } = this;
    const release = async (runId: string) => {
      if (core.roots && !core.drives((await core.reader.load(runId)).state)) return false;
      await dispatch(core, runId, "release", { node, crashed: true });
      return true;
    };
    const released = await Promise.all((await core.store.ownedBy(node)).map(release));
    if (!released.every(Boolean)) return;
    // Senders take their own mail back. What has lain here since is from senders that died too.
    const mail = await core.store.scan({ space: MAIL_SPACE, prefix: `${node}/`, limit: 1000 });
    await core.committer.write([
      { space: NODE_SPACE, key: node },
      ...mail.map(({ space, key }) => ({ space, key })),
    ]);
  }
}
