// A flow whose steps are answered at a URL.

import { checkSchedules } from "../code/flow-control.ts";
import type { Schedule } from "../engine/chores/schedules.ts";
import type { Workflow } from "../engine/workflow.ts";
import { checkFlag, checkFunction, checkKeys, checkName, invalid } from "../values/check.ts";
import { type Duration, toMs } from "../values/duration.ts";
import { quote } from "../values/errors.ts";
import { checkUsd } from "../values/usage.ts";
import { flowPath } from "./call.ts";
import { STEP_TIMEOUT_MS } from "./limits.ts";
import { checkBounds, checkFlow, checkQuotas } from "./spec.ts";
import type { FlowEndpoint, FlowNotice, FlowQuotas } from "./types.ts";
import { flowWorkflow } from "./workflow.ts";

export interface HttpFlowOptions<Input = unknown> {
  /** 1 to 40 lowercase letters, digits or dashes. */
  name: string;
  /** Where each step is posted. One with no path gets `/__wirl/flow/<name>`. */
  url: string | URL;
  description?: string;
  /**
   * Signs each call as Standard Webhooks says: base64, with or without `whsec_` before it. Default:
   * `STEPWELL_FLOW_SECRET`. Only an endpoint on this machine may go without one, unless this is `false`.
   */
  secret?: string | false;
  /** How long one try may take: 30 s to 15 min. Default 5 min. */
  stepTimeout?: Duration;
  /** How many more times a step is tried after a blip: 0 to 10. Default 5. */
  retries?: number;
  /** Begins each idempotency key. Default: the name. */
  appId?: string;
  /** None by default. Flows that name the same `pool` share them. */
  quotas?: FlowQuotas & { pool?: string };
  /** Bounds the cost that a run's steps report. */
  limits?: { maxCostUsd?: number };
  /** For trying a flow: sleeps take 5 s, waits 60 s and retries 10 s. */
  fast?: boolean;
  schedules?: readonly Schedule<Input>[];
  /** Hears once a day that the flow's runs have paused, and once a day that one has failed. */
  onNotice?(notice: FlowNotice): unknown;
}

const OPTIONS = [
  ...["name", "url", "description", "secret", "stepTimeout", "retries", "appId", "quotas", "fast"],
  ...["limits", "schedules", "onNotice"],
];

const LOOPBACK = /^(localhost|.+\.localhost|127(\.\d+){3}|\[::1\])$/;
const SECRET = /^(whsec_)?(?=.)([A-Za-z0-9+/]{4})*([A-Za-z0-9+/]{2}==|[A-Za-z0-9+/]{3}=)?$/;

function checkUrl(given: unknown, name: string): URL {
  const url = URL.canParse(String(given)) ? new URL(String(given)) : undefined;
  if (url?.username || url?.password)
    throw invalid(`url of flow ${name} has a user or password in it. Leave them out, and give a secret.`);
  if (url?.protocol !== "http:" && url?.protocol !== "https:")
    throw invalid(
      `url of flow ${name} is ${quote(given)}. Give an address that begins with http:// or https://.`,
    );
  if (url.pathname === "/") url.pathname = flowPath(name);
  return url;
}

function checkSecret(secret: unknown, name: string, url: URL): string | undefined {
  if (secret === false || (secret === undefined && LOOPBACK.test(url.hostname))) return undefined;
  if (typeof secret === "string" && SECRET.test(secret)) return secret;
  throw invalid(
    secret === undefined
      ? `Flow ${name} has no secret, so ${url.host} could not tell its calls from anyone's. Give secret or set STEPWELL_FLOW_SECRET, or give secret: false.`
      : `The secret of flow ${name} is not base64. Make one with: openssl rand -base64 32`,
  );
}

async function senderTo(url: URL, secret: string | undefined): Promise<FlowEndpoint["send"]> {
  const { patientAgent, postCall } = await import("./post.ts");
  const signer = secret === undefined ? undefined : new (await import("standardwebhooks")).Webhook(secret);
  const agent = patientAgent();
  const address = { origin: url.origin, path: url.pathname + url.search };
  return (call) => {
    const { id, headers, body } = call;
    if (signer) {
      const now = new Date();
      headers["webhook-id"] = id;
      headers["webhook-timestamp"] = String(Math.floor(now.getTime() / 1000));
      headers["webhook-signature"] = signer.sign(id, now, body);
    }
    return postCall(agent, address, call);
  };
}

export function httpFlow<Input = unknown, Output = unknown>(
  options: HttpFlowOptions<Input>,
): Workflow<Input, Output> {
  checkKeys(options, "The flow", OPTIONS);
  const { description, stepTimeout, retries, quotas = {}, fast, schedules = [], onNotice } = options;
  const spec = checkFlow({ name: options.name, retries });
  const { name } = spec;
  const what = `stepTimeout of flow ${name}`;
  if (stepTimeout !== undefined)
    spec.stepTimeoutMs = checkBounds(toMs(stepTimeout, what), stepTimeout, what, STEP_TIMEOUT_MS);
  const url = checkUrl(options.url, name);
  const secret = checkSecret(options.secret ?? (process.env.STEPWELL_FLOW_SECRET || undefined), name, url);
  checkFlag(fast, `fast of flow ${name}`);
  checkSchedules(name, schedules);
  if (onNotice !== undefined) checkFunction(onNotice, `onNotice of flow ${name}`);
  checkKeys(quotas, `quotas of flow ${name}`, ["stepsAtOnce", "stepsADay", "unfinishedRuns", "pool"]);
  const { pool: poolName = name, ...limits } = quotas;
  const pool = {
    ...checkQuotas(limits, `quotas of flow ${name}`),
    name: checkName(poolName, `quotas.pool of flow ${name}`),
  };
  const target = { spec, pool, appId: checkName(options.appId ?? name, `appId of flow ${name}`) };

  checkKeys(options.limits ?? {}, `limits of flow ${name}`, ["maxCostUsd"]);
  const maxCostUsd = options.limits?.maxCostUsd;
  if (maxCostUsd !== undefined) checkUsd(maxCostUsd, `limits.maxCostUsd of flow ${name}`);

  let sender: Promise<FlowEndpoint["send"]> | undefined;
  const endpoint: FlowEndpoint = {
    find: () => target,
    send(call) {
      sender ??= senderTo(url, secret);
      return sender.then((send) => send(call));
    },
    notify: onNotice,
  };
  const flow = flowWorkflow<Input, Output>({ name, fast, pool, maxCostUsd, program: `${name}@1` }, endpoint);
  return Object.assign(flow, { spec, description, schedules });
}
