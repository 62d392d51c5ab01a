// The ways that a notice leaves: by mail, and by signed webhook.
import { Webhook } from "standardwebhooks";
import { checkKeys, checkName, invalid } from "../../values/check.ts";
import { checkUrl, isLoopback } from "../people/address.ts";

/** Well within the lease on a delivery. */
const SEND_TIMEOUT_MS = 15_000;

export interface NoticeOptions {
  mail?: {
    /** `smtp://` or `smtps://`, with any user and password. */
    url: string;
    from: string;
  };
  webhook?: {
    url: string;
    /** Signs each post as Standard Webhooks says: base64, with or without `whsec_` before it. */
    secret: string;
  };
}

/** It names a run, and holds none of its input, output, error or details. */
export interface Notice {
  /** The same on every try. */
  id: string;
  type: "approval.waiting" | "run.failed" | "flow.paused";
  at: number;
  project: string;
  workflow: string;
  runId: string;
  approvalId?: string;
  /** The people whom it is for. */
  to: string[];
}

export interface Channel {
  name: string;
  /** A mail goes to one person, so that one bad address holds up no other. */
  split(notice: Notice): Notice[];
  send(notice: Notice, link: string | null): Promise<void>;
}

export function noticesInEnvironment({ env } = process): NoticeOptions {
  const { STEPWELL_SMTP_URL: smtp, STEPWELL_WEBHOOK_URL: hook } = env;
  return {
    mail: smtp ? { url: smtp, from: env.STEPWELL_MAIL_FROM ?? "" } : undefined,
    webhook: hook ? { url: hook, secret: env.STEPWELL_WEBHOOK_SECRET ?? "" } : undefined,
  };
}

function wording({ type, workflow, runId }: Notice, link: string | null) {
  const there = (verb: string) => `${verb}: ${link ?? "open the Stepwell dashboard."}`;
  if (type === "approval.waiting") {
    const text = `Run ${runId} of ${workflow} waits for your answer.\n\n${there("To answer")}\n`;
    return { subject: `${workflow} is waiting for you`, text };
  }
  if (type === "flow.paused") {
    const text = `Today's flow steps are used up, so run ${runId} of ${workflow}, and others under its quota, wait until 00:00 UTC.\n\n${there("To see it")}\n`;
    return { subject: `Runs of ${workflow} are paused for the day`, text };
  }
  const text = `Run ${runId} of ${workflow} failed.\n\n${there("To see why")}\n\nFor a day, no mail will tell of its other failures.\n`;
  return { subject: `A run of ${workflow} failed`, text };
}

function mail(options: NonNullable<NoticeOptions["mail"]>): Channel {
  checkKeys(options, "notices.mail", ["url", "from"]);
  const url = URL.canParse(options.url) ? new URL(options.url) : undefined;
  if (!url || !/^smtps?:$/.test(url.protocol))
    throw invalid("The mail server's address must begin with smtp:// or smtps://.");
  const from = checkName(options.from, "The sender of mail (STEPWELL_MAIL_FROM)");
  const transport = {
    url: options.url,
    // A password never crosses a network in the clear.
    requireTLS: url.password !== "" && !isLoopback(url),
    connectionTimeout: SEND_TIMEOUT_MS,
    greetingTimeout: SEND_TIMEOUT_MS,
    socketTimeout: SEND_TIMEOUT_MS,
  };
  return {
    name: "mail",
    split: (notice) =>
      notice.to.map((email, index) => ({ ...notice, id: `${notice.id}.${index}`, to: [email] })),
    async send(notice, link) {
      const { createTransport } = await import("nodemailer");
      await createTransport(transport).sendMail({
        ...{ from, to: notice.to, messageId: `<${notice.id}@stepwell.invalid>` },
        ...wording(notice, link),
        headers: { "auto-submitted": "auto-generated" },
      });
    },
  };
}

function signerOf(secret: string): Webhook {
  try {
    if (secret.replace(/^whsec_/, "")) return new Webhook(secret);
  } catch {
    // Refused below.
  }
  throw invalid(
    "The webhook's secret (STEPWELL_WEBHOOK_SECRET) must be base64. Make one with: openssl rand -base64 32",
  );
}

function webhook(options: NonNullable<NoticeOptions["webhook"]>): Channel {
  checkKeys(options, "notices.webhook", ["url", "secret"]);
  const url = checkUrl(options.url, "The webhook's address");
  const signer = signerOf(options.secret);
  return {
    name: "webhook",
    split: (notice) => [notice],
    async send({ id, type, at, project, workflow, runId, approvalId, to }, link) {
      const data = { project, workflow, run_id: runId, approval_id: approvalId, to, link };
      const body = JSON.stringify({ type, timestamp: new Date(at), data });
      const now = new Date();
      const headers = {
        "content-type": "application/json",
        "webhook-id": id,
        "webhook-timestamp": String(Math.floor(now.getTime() / 1000)),
        "webhook-signature": signer.sign(id, now, body),
      };
      const signal = AbortSignal.timeout(SEND_TIMEOUT_MS);
      const response = await fetch(url, { method: "POST", headers, body, signal, redirect: "manual" });
      await response.body?.cancel();
      if (!response.ok) throw new Error(`It answered with status ${response.status}.`);
    },
  };
}

export function channelsOf(options: NoticeOptions): Channel[] {
  checkKeys(options, "notices", ["mail", "webhook"]);
  return [options.mail && mail(options.mail), options.webhook && webhook(options.webhook)].flatMap(
    (channel) => channel ?? [],
  );
}
