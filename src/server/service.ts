// What every operation works with, whichever transport it came by.
import type { Engine } from "../create-engine.ts";
import type { Core } from "../engine/core.ts";
import { Tasks } from "../engine/tasks/tasks.ts";
import { checkInteger } from "../values/check.ts";
import { type Duration, toMs } from "../values/duration.ts";
import { Audit } from "./audit.ts";
import { type Authenticator, type Caller, POLLING_HEADER } from "./caller.ts";
import { Holds } from "./holds.ts";
import { keyAuthenticator } from "./keys.ts";
import { Metrics } from "./metrics.ts";
import { channelsOf, type NoticeOptions, noticesInEnvironment } from "./notices/channels.ts";
import { startNotices } from "./notices/notices.ts";
import { checkAddress, recordedAddress } from "./people/address.ts";
import { Oidc, type OidcOptions, oidcInEnvironment } from "./people/oidc.ts";
import { sessionAuthenticator } from "./people/sessions.ts";

/** The part of a pino logger that is used. Entries never hold payloads or credentials. */
export type Log = Record<"debug" | "info" | "error", (fields: object, message: string) => void>;

/** What `stepwell dev` tells the dashboard. It is read anew for each request. */
export interface DevState {
  loadedAt?: Date;
  /** Why the last save did not load. */
  problem?: string;
}

export interface ServiceOptions {
  /** The address at which browsers reach the server, with any base path. Default: `STEPWELL_PUBLIC_URL`. */
  publicUrl?: string;
  /** Default: `STEPWELL_OIDC_ISSUER`, `STEPWELL_OIDC_CLIENT_ID` and `STEPWELL_OIDC_CLIENT_SECRET`. */
  oidc?: OidcOptions;
  /** Where to tell of approvals and failures. Default: `STEPWELL_SMTP_URL`, `STEPWELL_WEBHOOK_URL` and their kin. */
  notices?: NoticeOptions;
  /** Lets callers skip sleeps and supply steps' results. Never for runs that matter. */
  dev?: DevState;
  /** Streams, waits and long polls that one project may have open here. Default 10,000. */
  maxStreams?: number;
  /** How long a worker may be silent before its task is offered again. Default 15 s. */
  workerLease?: Duration;
  /** The pause between comments on a quiet stream. Keep it under a proxy's read timeout. Default 10 s. */
  keepAlive?: Duration;
  /** Other ways to authenticate, tried in order after API keys and sessions. */
  authenticators?: Authenticator[];
  /** Default: only faults are told, to the engine's `onError`. */
  log?: Log;
}

export const SERVICE_OPTIONS = [
  "publicUrl",
  "oidc",
  "notices",
  "dev",
  "maxStreams",
  "workerLease",
  "keepAlive",
  "authenticators",
  "log",
];

type ProjectApi = ReturnType<Engine["project"]>;

function spanMs(duration: Duration, what: string): number {
  return checkInteger(toMs(duration, what), `${what}, in milliseconds,`, 50, 86_400_000);
}

export class Service {
  readonly engine: Engine;
  readonly core: Core;
  readonly audit: Audit;
  readonly holds: Holds;
  readonly tasks: Tasks;
  readonly metrics: Metrics;
  readonly log?: Log;
  readonly publicUrl?: string;
  readonly oidc?: Oidc;
  readonly dev?: DevState;
  readonly keepAliveMs: number;
  private readonly authenticators: Authenticator[];
  private readonly apis = new WeakMap<Caller, ProjectApi>();

  constructor(engine: Engine, options: ServiceOptions) {
    const { core } = engine;
    this.engine = engine;
    this.core = core;
    this.audit = new Audit(core);
    this.holds = new Holds(checkInteger(options.maxStreams ?? 10_000, "maxStreams", 1, 10_000_000));
    this.tasks = new Tasks(core, spanMs(options.workerLease ?? "15s", "workerLease"));
    this.keepAliveMs = spanMs(options.keepAlive ?? "10s", "keepAlive");
    this.metrics = new Metrics(core, this.holds);
    this.log = options.log;
    const { publicUrl = process.env.STEPWELL_PUBLIC_URL, oidc = oidcInEnvironment() } = options;
    this.publicUrl = publicUrl ? checkAddress(publicUrl, "publicUrl") : undefined;
    this.oidc = oidc && new Oidc(oidc, this.publicUrl);
    this.dev = options.dev;
    const channels = channelsOf(options.notices ?? noticesInEnvironment());
    startNotices(core, channels, async () => this.publicUrl ?? recordedAddress(core));
    this.authenticators = [
      keyAuthenticator(core),
      sessionAuthenticator(core),
      ...(options.authenticators ?? []),
    ];
    core.onClose.push(() => this.holds.close());
  }

  async authenticate(request: Parameters<Authenticator>[0]): Promise<Caller | undefined> {
    for (const authenticator of this.authenticators) {
      const caller = await authenticator(request);
      if (caller) return request.header(POLLING_HEADER) ? { ...caller, polls: true } : caller;
    }
    return undefined;
  }

  /** The runs API of the caller's project, whose events are from the caller. */
  apiOf(caller: Caller): ProjectApi {
    let api = this.apis.get(caller);
    if (!api) {
      api = this.engine.project(caller.project, caller.who);
      this.apis.set(caller, api);
    }
    return api;
  }

  /** Something went wrong that is no caller's doing. */
  fault(error: unknown, fields: object = {}): void {
    if (this.log) this.log.error({ ...fields, err: error }, "call failed");
    else this.core.report(error);
  }
}
