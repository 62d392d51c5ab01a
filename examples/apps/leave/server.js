// Leave requests: someone asks for days off, and a colleague has a week to grant or refuse them.
const TABLE =
  "create table if not exists requests (id text primary key, who text not null, days integer not null, status text not null, decided_by text)";

const text = (value) => String(value).replace(/[&<>"]/g, (character) => `&#${character.charCodeAt(0)};`);
const page = (body) =>
  new Response(`<!doctype html><html lang="en"><title>Leave</title><h1>Leave</h1>${body}</html>`, {
    headers: { "content-type": "text/html; charset=utf-8" },
  });
const tellFlows = (path, body) =>
  fetch(`https://flows.wirl${path}`, { method: "POST", body: JSON.stringify(body) });

async function step({ step, input, event }, { DB }) {
  const close = async (status, by = null) => {
    await DB.prepare("update requests set status = ?, decided_by = ? where id = ?")
      .bind(status, by, input.id)
      .run();
    return { done: true, output: { status } };
  };
  switch (step) {
    case "start":
      await DB.prepare("insert into requests values (?, ?, ?, 'open', null) on conflict (id) do nothing")
        .bind(input.id, input.who, input.days)
        .run();
      return { next: "decide", wait: { event: "answer", timeout: "7d", otherwise: "lapse" } };
    case "decide": {
      // The host writes `from`, so no page or body can claim to be someone else.
      const { email } = event.from;
      if (email === null || email === input.who) return { fail: "Only a colleague may answer." };
      return close(event.grant ? "granted" : "refused", email);
    }
    case "lapse":
      return close("lapsed");
    case "failed":
    case "cancelled":
      return close(step);
    default:
      return { fail: `There is no step ${step}.` };
  }
}

function rowOf({ id, who, days, status, decided_by }, visitor) {
  const buttons = `<form method="post"><input type="hidden" name="id" value="${text(id)}">
    <button name="grant" value="yes">Grant</button> <button name="grant" value="no">Refuse</button></form>`;
  const standing = decided_by ? `${status} by ${text(decided_by)}` : status;
  return `<li>${text(who)}, ${text(days)} days: ${status === "open" && who !== visitor ? buttons : standing}</li>`;
}

export default {
  async fetch(request, env) {
    await env.DB.exec(TABLE);
    if (request.headers.get("x-wirl-flow") === "request")
      return Response.json(await step(await request.json(), env));
    const who = request.headers.get("x-wirl-user-email");
    if (request.method === "POST") {
      const { id, days, grant } = Object.fromEntries(await request.formData());
      if (who && grant)
        await tellFlows(`/runs/${encodeURIComponent(id)}/events/answer`, { grant: grant === "yes" });
      else if (who) await tellFlows("/flows/request", { key: id, input: { id, who, days: Number(days) } });
      // Never a page, which a reload would post again.
      return Response.redirect(request.url, 303);
    }
    const { results } = await env.DB.prepare("select * from requests order by rowid desc limit 50").all();
    return page(`<form method="post"><input type="hidden" name="id" value="${crypto.randomUUID()}">
      <label>Days <input name="days" type="number" min="1" required></label> <button>Ask</button></form>
      <ul>${results.map((row) => rowOf(row, who)).join("")}</ul>`);
  },
};
