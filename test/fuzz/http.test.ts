// Every route, with one field at a time holding what a database cannot: NUL, half a surrogate pair, a key too long to index.
import { randomBytes } from "node:crypto";
import { describe, expect, test } from "vitest";
import { document, openServer, routes } from "../server/support.ts";
import { stores } from "../support/stores.ts";

const LONG = randomBytes(3000).toString("hex");
const ODD = ["a\0\ud800", LONG, 2 ** 53];

/** Fields that a call needs in order to get as far as the database. */
const SOUND = {
  ...{
    workflow: "gate",
    event: "go",
    key: "k",
    worker_id: "w",
    types: ["t"],
    scopes: ["read"],
    op: "wait:go#1",
  },
  ...{ decision: "approve", body: { steps: [{ id: "a", kind: "task" }] }, filter: { workflow: "none" } },
  ...{
    error: { class: "fatal", message: "no" },
    starts: [{ workflow: "echo" }],
    definitions: [],
    wait_ms: 0,
  },
};

function fieldsOf({ parameters = [], requestBody }) {
  const { $ref } = requestBody?.content["application/json"].schema ?? {};
  const { properties = {} } = document.components.schemas[$ref?.split("/").at(-1)] ?? {};
  return [...parameters, ...Object.keys(properties).map((name) => ({ name, in: "body" }))];
}

// Postgres refuses the most.
describe.each(stores.slice(-1))("$name", (store) => {
  test("no field of any route makes the server fail", async () => {
    const { http, engine } = await openServer(store);
    const failures = [];
    let calls = 0;
    for (const route of routes) {
      const { runId } = await engine.runs.start({ workflow: "gate" });
      const fields = fieldsOf(route);
      const call = async (odd, value) => {
        let path = route.path.replace("/v1/api", "");
        const [query, body] = [new URLSearchParams(), {}];
        for (const field of fields) {
          const { name } = field;
          const given = field === odd ? value : { ...SOUND, run: runId, id: "a" }[name];
          const text = typeof given === "object" ? JSON.stringify(given) : `${given ?? "a"}`;
          if (field.in === "body") body[name] = given;
          else if (field.in === "path")
            path = path.replace(`{${name}}`, encodeURIComponent(text.toWellFormed()));
          else if (given !== undefined) query.set(name, text);
        }
        const answer = await http(route.method, `${path}?${query}`, route.requestBody && body);
        calls++;
        if (answer.status >= 500)
          failures.push(`${route.operationId} ${odd.name} ${JSON.stringify(value).slice(0, 30)}`);
      };
      for (const field of fields) await Promise.all(ODD.map((value) => call(field, value)));
    }
    expect(failures).toEqual([]);
    expect(calls).toBeGreaterThan(400);
  }, 120_000);
});
