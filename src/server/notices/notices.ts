// Tells people what needs them. The commit that opens a request, fails a run or pauses one leaves a due record, in
// whichever process it is made. A server swaps that for one delivery for each channel, and tries each until it lands.
import { readApp } from "../../apps/records.ts";
import { APPROVAL_INBOX, approvalsOf, refusalOf } from "../../engine/api/approvals.ts";
import { listRows } from "../../engine/api/read.ts";
import { EXPIRING_SPACE } from "../../engine/chores/chores.ts";
import type { Core } from "../../engine/core.ts";
import { PAUSE_SPACE, type Pause } from "../../flows/daily.ts";
import { factsOf } from "../../flows/terms.ts";
import { type OperationRef, SPACES } from "../../kernel/records.ts";
import type { RecordWrite, StoredRecord } from "../../store/store.ts";
import { digest } from "../../values/digest.ts";
import { messageOf } from "../../values/errors.ts";
import { DAY_MS } from "../../values/units.ts";
import { listPeople, senderOf } from "../people/people.ts";
import type { Channel, Notice } from "./channels.ts";

/** A notice that is older than this is dropped, whether it was never tried or never taken. */
export const NOTICE_LIFE_MS = 3 * DAY_MS;
const MAX_PAUSE_MS = 3_600_000;
const SENDING_LEASE_MS = 120_000;
const SENT_AT_ONCE = 8;
const LEASE_MS = 5000;

interface Delivery {
  notice: Notice;
  queuedAt: number;
  failures: number;
}

const spaceOf = ({ name }: Channel) => `notice:${name}`;

class Notices {
  private readonly core: Core;
  private readonly channels: Channel[];
  private readonly publicUrl: () => Promise<string | undefined>;

  constructor(core: Core, channels: Channel[], publicUrl: () => Promise<string | undefined>) {
    this.core = core;
    this.channels = channels;
    this.publicUrl = publicUrl;
  }

  private deliveries(notice: Notice): RecordWrite[] {
    const queuedAt = this.core.clock.now();
    return this.channels.flatMap((channel) =>
      channel.split(notice).map((part) => ({
        ...{ space: spaceOf(channel), key: part.id, dueAt: queuedAt },
        value: JSON.stringify({ notice: part, queuedAt, failures: 0 } satisfies Delivery),
      })),
    );
  }

  /** The inbox's record stays while its request is open. It is due only until the request has been told of. */
  async requested({ space, key, value, version }: StoredRecord): Promise<void> {
    const { core } = this;
    const { runId, op } = JSON.parse(value) as OperationRef;
    const { state } = await core.reader.load(runId);
    const approval = approvalsOf(state).find((open) => open.op === op);
    const records: RecordWrite[] = [{ space, key, value, expect: version }];
    if (approval) {
      const { approvalId, workflow, openedAt } = approval;
      const { project } = state.start;
      const people = await listPeople({ core }, { project });
      const to = people.filter((person) => !refusalOf(approval, senderOf(person))).map(({ email }) => email);
      const about = { at: openedAt.getTime(), project, workflow, runId, approvalId, to };
      records.push(
        ...this.deliveries({ id: `msg_${digest(approvalId)}`, type: "approval.waiting", ...about }),
      );
    }
    await core.committer.write(records);
  }

  /** The latest run of the workflow that is still failed, and is no preview's. */
  private async failureOf(project: string, workflow: string) {
    const { core } = this;
    const latest = (status: "failed" | "timed_out") =>
      listRows(core, project, { workflow, status }, undefined, 1);
    const rows = [...(await latest("failed")), ...(await latest("timed_out"))];
    const [row] = rows.sort((a, b) => b.updatedAt - a.updatedAt);
    if (!row || core.clock.now() - row.updatedAt > NOTICE_LIFE_MS) return undefined;
    const { state } = await core.reader.load(row.runId);
    return state.seq > 0 && factsOf(state.start).stage !== "preview" ? row : undefined;
  }

  /** A hosted app's owner, for as long as they are one of the project's people. Otherwise its operators. */
  private async keepersOf(project: string, runId: string): Promise<string[]> {
    const { core } = this;
    const people = await listPeople({ core }, { project });
    const { state } = await core.reader.load(runId);
    const scope = state.seq > 0 ? factsOf(state.start).scope : undefined;
    const owner = scope && (await readApp(core, scope))?.owner;
    const owners = people.filter(({ email }) => email === owner);
    const operators = people.filter(({ role }) => role === "operator" || role === "admin");
    return (owners.length > 0 ? owners : operators).map(({ email }) => email);
  }

  /** Every run that pauses makes the record due again, and the day's first is told of. */
  async paused({ space, key, value, version }: StoredRecord): Promise<void> {
    const { core } = this;
    const { project, workflow, runId, until } = JSON.parse(value) as Pause;
    const told = { space: EXPIRING_SPACE, key: `pause-told/${key}/${until}` };
    const [at, dueAt] = [core.clock.now(), until + NOTICE_LIFE_MS];
    if (at < dueAt && !(await core.reader.record(told))) {
      const about = { at, project, workflow, runId, to: await this.keepersOf(project, runId) };
      await core.committer.write([
        { ...told, value: "", dueAt, expect: null },
        ...this.deliveries({ id: `msg_${digest(key, until)}`, type: "flow.paused", ...about }),
      ]);
    }
    await core.committer.write([{ space, key, expect: version }]);
  }

  async failed({ space, key, value, version }: StoredRecord): Promise<void> {
    const { core } = this;
    const { project, workflow } = JSON.parse(value) as { project: string; workflow: string };
    const told = { space: EXPIRING_SPACE, key: `failure-told/${key}` };
    const last = await core.reader.record(told);
    const now = core.clock.now();
    const isQuiet = last !== undefined && now < Number(last.value);
    const row = isQuiet ? undefined : await this.failureOf(project, workflow);
    const records: RecordWrite[] = [];
    if (row) {
      const { runId, updatedAt: at } = row;
      const to = await this.keepersOf(project, runId);
      const until = now + DAY_MS;
      records.push(
        { ...told, value: String(until), dueAt: until, expect: last?.version ?? null },
        ...this.deliveries({
          id: `msg_${digest(runId, at)}`,
          type: "run.failed",
          at,
          project,
          workflow,
          runId,
          to,
        }),
      );
    }
    // With nothing told today, a failure that came meanwhile must stay due.
    await core.committer.write([...records, { space, key, expect: row || isQuiet ? undefined : version }]);
  }

  /** False once its request has been answered, or its run erased. */
  private async isCurrent({ runId, approvalId }: Notice): Promise<boolean> {
    const { state } = await this.core.reader.load(runId);
    return approvalId ? approvalsOf(state).some((open) => open.approvalId === approvalId) : state.seq > 0;
  }

  async deliver(channel: Channel, { space, key, value, version }: StoredRecord): Promise<void> {
    const { core } = this;
    const { notice, queuedAt, failures } = JSON.parse(value) as Delivery;
    const next: RecordWrite = { space, key, expect: version };
    if (await this.isCurrent(notice)) {
      const url = await this.publicUrl();
      const link = url
        ? url + (notice.approvalId ? `/inbox?run=${notice.runId}` : `/runs/${notice.runId}`)
        : null;
      await channel.send(notice, link).catch((error) => {
        const dueAt = core.clock.now() + Math.min(1000 * 4 ** failures, MAX_PAUSE_MS);
        const again = dueAt < queuedAt + NOTICE_LIFE_MS;
        if (again)
          Object.assign(next, { dueAt, value: JSON.stringify({ notice, queuedAt, failures: failures + 1 }) });
        const fate = again ? "will be tried again" : "is dropped";
        core.report(
          new Error(`A notice by ${channel.name} failed, and ${fate}: ${messageOf(error.cause ?? error)}`),
        );
      });
    }
    await core.committer.write([next]);
  }
}

/** Works until the engine closes. */
export function startNotices(
  core: Core,
  channels: Channel[],
  publicUrl: () => Promise<string | undefined>,
): void {
  if (channels.length === 0) return;
  const notices = new Notices(core, channels, publicUrl);
  const { chores } = core;
  chores.addLane({
    spaces: [APPROVAL_INBOX],
    leaseMs: LEASE_MS,
    handle: (record) => notices.requested(record),
  });
  chores.addLane({ spaces: [SPACES.failure], leaseMs: LEASE_MS, handle: (record) => notices.failed(record) });
  chores.addLane({ spaces: [PAUSE_SPACE], leaseMs: LEASE_MS, handle: (record) => notices.paused(record) });
  for (const channel of channels) {
    chores.addLane({
      spaces: [spaceOf(channel)],
      leaseMs: SENDING_LEASE_MS,
      room: () => SENT_AT_ONCE,
      handle: (record) => notices.deliver(channel, record),
    });
  }
}
