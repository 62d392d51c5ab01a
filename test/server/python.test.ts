import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { ROOT, startProcess } from "../support/cli.ts";
import { runToEnd, until } from "../support/engine.ts";
import { stores } from "../support/stores.ts";
import { openServer } from "./support.ts";

describe.each(stores)("$name", (store) => {
  test("the Python worker serves the run that the Python client starts", async () => {
    const { url, as, engine } = await openServer(store);
    const python = async (file, scope) => {
      const env = { STEPWELL_URL: url, STEPWELL_API_KEY: (await as(scope)).apiKey, no_proxy: "127.0.0.1" };
      return startProcess("python3", ["-B", join(ROOT, "examples/python", file)], { env });
    };
    const worker = await python("worker.py", "worker");
    await until(async () => worker.output || (await engine.definitions.list()).definitions.length > 0);
    const { output } = await (await python("client.py", "execute")).ended;
    expect(output).toBe("total is done\npaid is done\nreceipt is done\nsucceeded: Accounts paid 29.99\n");
    await expect(runToEnd(engine, "invoice", { lines: [] })).rejects.toMatchObject({
      cause: { name: "Fatal", code: "fatal", message: "An invoice needs at least one line." },
    });
    expect(worker.output).toBe("");
  });
});
