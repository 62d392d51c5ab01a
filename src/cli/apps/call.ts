// The commands for apps go through the table of operations, on a server or on the database alike.
import { fromWire, toWire } from "../../client/wire.ts";
import { RichPayloads } from "../../server/arguments.ts";
import { Line } from "../../server/holds.ts";
import { Call, type Operation } from "../../server/operation.ts";
import { OPERATIONS } from "../../server/operations/index.ts";
import { perform } from "../../server/perform.ts";
import { encode } from "../../values/codec.ts";
import { type OpenOptions, withEither } from "../open.ts";
import type { SharedOptions } from "../options.ts";
import { asYou, localService } from "./local.ts";

export function call<Result>(options: SharedOptions, name: string, args: object, opening?: OpenOptions) {
  return withEither<Result>(
    options,
    (client) => client.call(name, args),
    async (engine, project) => {
      const caller = await asYou({ project, scopes: ["admin"], who: { via: "cli" } }, name);
      const asking = new Call(localService(engine), caller, new Line(() => {}));
      const request = { args: JSON.parse(JSON.stringify(toWire(args, encode))), rich: new RichPayloads() };
      const result = await perform(OPERATIONS.get(name) as Operation, asking, request);
      return fromWire(toWire(result, encode)) as Result;
    },
    opening,
  );
}
