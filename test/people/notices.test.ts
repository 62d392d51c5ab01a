import { once } from "node:events";
import { createServer } from "node:http";
import { text } from "node:stream/consumers";
import { SMTPServer } from "smtp-server";
import { Webhook } from "standardwebhooks";
import { addPerson, createHandler } from "stepwell/server";
import { describe, expect, onTestFinished, test } from "vitest";
import { openEngine, skippingClock, until } from "../support/engine.ts";
import { sqlite, stores } from "../support/stores.ts";
import { ask, broken, expense } from "./support.ts";

const secret = `whsec_${Buffer.from("a secret of some length").toString("base64")}`;
const publicUrl = "https://runs.example.test";
const workflows = [expense, broken];

/** A mail server and a webhook's receiver. `statuses` are answered first. */
async function receivers(statuses = []) {
  const [mails, posts] = [[], []];
  const smtp = new SMTPServer({
    ...{ authOptional: true, hideSTARTTLS: true, disableReverseLookup: true, closeTimeout: 1 },
    async onData(stream, { envelope }, done) {
      mails.push({ to: envelope.rcptTo.map(({ address }) => address).join(), text: await text(stream) });
      done();
    },
  });
  const http = createServer(async (request, response) => {
    const body = new Webhook(secret).verify(await text(request), request.headers);
    posts.push({ id: request.headers["webhook-id"], ...body });
    response.writeHead(statuses.shift() ?? 204).end();
  });
  await Promise.all([smtp, http].map((server) => once(server.listen(0, "127.0.0.1"), "listening")));
  onTestFinished(() => {
    smtp.close();
    http.close().closeAllConnections();
  });
  const mail = { url: `smtp://127.0.0.1:${smtp.server.address().port}`, from: "stepwell@example.test" };
  return {
    mails,
    posts,
    notices: { mail, webhook: { url: `http://127.0.0.1:${http.address().port}`, secret } },
  };
}

async function addEveryRole(engine) {
  for (const role of ["viewer", "approver", "operator", "admin"])
    await addPerson(engine, { email: `${role}@example.test`, role });
  await addPerson(engine, { email: "elsewhere@example.test", role: "admin", project: "other" });
}

async function fail(engine) {
  const { runId } = await engine.runs.start({ workflow: "broken", input: "secret input" });
  await expect(engine.runs.wait(runId)).rejects.toThrow();
  return runId;
}

/** Nothing is left to tell or to send. */
const settled = ({ core }) =>
  until(async () => {
    for (const space of ["approval", "failure", "notice:mail", "notice:webhook"])
      if ((await core.reader.scan({ space, limit: 100 })).some(({ dueAt }) => dueAt !== null)) return false;
    return true;
  });

describe.each(stores)("$name", (store) => {
  test("what happened while no server was up is told once, by two, to those who can act", async () => {
    const db = await store.newDb();
    const { mails, posts, notices } = await receivers();
    const app = await openEngine({ db, workflows });
    await addEveryRole(app);
    const approvers = ["approver", "admin", "viewer", "unknown"].map((name) => `${name}@example.test`);
    const request = await ask(app, { approvers, notBy: ["admin@example.test"] });
    const answered = await ask(app);
    await app.approvals.decide(answered.approvalId, { decision: "approved", by: "admin@example.test" });
    await fail(app);
    const latest = await fail(app);
    await app.close();

    const servers = [await openEngine({ db }), await openEngine({ db })];
    for (const engine of servers) createHandler(engine, { notices, publicUrl });
    await settled(servers[0]);
    expect(mails.map(({ to, text }) => `${to} ${/^Subject: (.*)/m.exec(text)[1]}`).sort()).toEqual([
      "admin@example.test A run of broken failed",
      "approver@example.test expense is waiting for you",
      "operator@example.test A run of broken failed",
    ]);
    expect(posts.sort((a, b) => a.type.localeCompare(b.type))).toMatchObject([
      {
        type: "approval.waiting",
        data: { approval_id: request.approvalId, link: `${publicUrl}/inbox?run=${request.runId}` },
      },
      { type: "run.failed", data: { workflow: "broken", link: `${publicUrl}/runs/${latest}` } },
    ]);
    expect(JSON.stringify([mails, posts])).not.toContain("secret");
    expect((await servers[0].approvals.list()).approvals).toMatchObject([{ approvalId: request.approvalId }]);
  });
});

test("a workflow's failures are told at most once a day", async () => {
  const clock = skippingClock();
  const { posts, notices } = await receivers();
  const engine = await openEngine({ db: await sqlite.newDb(), workflows, clock });
  createHandler(engine, { notices: { webhook: notices.webhook } });
  const runIds = [];
  for (const hours of [0, 23, 1]) {
    clock.skip(hours * 3_600_000);
    runIds.push(await fail(engine));
    await settled(engine);
  }
  expect(posts.map(({ data }) => data.run_id)).toEqual([runIds[0], runIds[2]]);
});

test("a failure is told though it comes while one too old to tell is being dropped", async () => {
  const clock = skippingClock();
  const { posts, notices } = await receivers();
  const engine = await openEngine({ db: await sqlite.newDb(), workflows, clock });
  await fail(engine);
  clock.skip(4 * 86_400_000);
  const { committer } = engine.core;
  const write = committer.write.bind(committer);
  let late = "";
  committer.write = async (records) => {
    if (!late && records.some(({ space }) => space === "failure")) late = await fail(engine);
    return write(records);
  };
  createHandler(engine, { notices: { webhook: notices.webhook } });
  await until(() => late);
  await settled(engine);
  expect(posts.map(({ data }) => data.run_id)).toEqual([late]);
});

test("a refused post is sent again under the same id, by the next server, and mail is not", async () => {
  const db = await sqlite.newDb();
  const { mails, posts, notices } = await receivers([500]);
  const errors = [];
  const first = await openEngine({ db, workflows, onError: (error) => errors.push(error.message) });
  await addPerson(first, { email: "admin@example.test", role: "admin" });
  createHandler(first, { notices });
  await ask(first);
  const mailIsOut = async () =>
    (await first.core.reader.scan({ space: "notice:mail", limit: 1 })).length === 0;
  await until(async () => errors.length > 0 && (await mailIsOut()));
  await first.close();
  const second = await openEngine({ db });
  createHandler(second, { notices });
  await settled(second);
  expect(errors).toEqual([expect.stringMatching(/will be tried again.*500/)]);
  expect(posts).toEqual([posts[0], posts[0]]);
  expect(mails).toHaveLength(1);
});

test("a webhook without a secret, or mail without a sender, is refused at the start", async () => {
  const engine = await openEngine({ db: await sqlite.newDb() });
  const refusal = (notices) => expect(() => createHandler(engine, { notices }));
  refusal({ webhook: { url: "http://127.0.0.1", secret: "" } }).toThrow(/STEPWELL_WEBHOOK_SECRET/);
  refusal({ mail: { url: "smtp://127.0.0.1", from: "" } }).toThrow(/STEPWELL_MAIL_FROM/);
});
