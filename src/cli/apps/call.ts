// The commands for apps go through the table of operations, on a server or on the database alike.
import { appsFolder, Folder, isOnServer } from "../../apps/folder.ts";
import { fromWire, toWire } from "../../client/wire.ts";
import { hostings } from "../../server/apps/hosting.ts";
import { RichPayloads } from "../../server/arguments.ts";
import { Line } from "../../server/holds.ts";
import { Call, type Operation } from "../../server/operation.ts";
import { OPERATIONS } from "../../server/operations/index.ts";
import { perform } from "../../server/perform.ts";
import { Service } from "../../server/service.ts";
import { encode } from "../../values/codec.ts";
import { type OpenOptions, withEither } from "../open.ts";
import type { SharedOptions } from "../options.ts";

export function call<Result>(options: SharedOptions, name: string, args: object, opening?: OpenOptions) {
  return withEither<Result>(
    options,
    (client) => client.call(name, args),
    async (engine, project) => {
      const service = new Service(engine, {});
      const { store } = engine.core;
      // Whoever reaches Postgres may be on a laptop, which must not become an app's node.
      hostings.set(service, {
        folder: new Folder(appsFolder(store)),
        mayPin: !isOnServer(store),
        mayDeploy: true,
      });
      const asking = new Call(
        service,
        { project, scopes: ["admin"], who: { via: "cli" } },
        new Line(() => {}),
      );
      const request = { args: JSON.parse(JSON.stringify(toWire(args, encode))), rich: new RichPayloads() };
      const result = await perform(OPERATIONS.get(name) as Operation, asking, request);
      return fromWire(toWire(result, encode)) as Result;
    },
    opening,
  );
}
