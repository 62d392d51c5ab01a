// `stepwell agent`: one call to the engine on this machine that gave the token. It opens no database.
import { text } from "node:stream/consumers";
import type { Receipt } from "../../agents/runtime.ts";
import { originOf, portIn } from "../../agents/token.ts";
import { TURN_OVER } from "../../agents/tools.ts";
import { invalid } from "../../values/check.ts";
import { EXIT } from "../exit.ts";
import type { SharedOptions } from "../options.ts";
import { print, printResult } from "../output.ts";
import { readJsonOption } from "../read.ts";

export async function send(
  token: string,
  tool: string,
  input: object,
  options: SharedOptions,
): Promise<void> {
  const port = portIn(token);
  if (port === undefined) throw invalid("That is not a turn's token. Copy it from the latest prompt.");
  const request = {
    method: "POST",
    headers: { authorization: `Bearer ${token}` },
    body: JSON.stringify(input),
  };
  // With nothing listening, the engine has gone, and its attempt with it.
  const receipt = await fetch(`${originOf(port)}/${tool}`, request)
    .then((response) => response.json() as Promise<Receipt>)
    .catch(() => TURN_OVER);
  printResult(options, receipt, () => print(receipt.message));
  if (!receipt.accepted) process.exitCode = EXIT.failed;
}

export async function sendResult(
  token: string,
  json: string | undefined,
  options: SharedOptions,
): Promise<void> {
  const result = await readJsonOption("the result", json ?? (await text(process.stdin)));
  await send(token, "submit_result", { result }, options);
}
