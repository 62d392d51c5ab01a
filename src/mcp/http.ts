// `/mcp`: Streamable HTTP with no sessions, so that any node answers any request.
import { WebStandardStreamableHTTPServerTransport } from "@modelcontextprotocol/sdk/server/webStandardStreamableHttp.js";
import { isPerson } from "../engine/api/approvals.ts";
import type { Caller } from "../server/caller.ts";
import type { Exchange } from "../server/http/exchange.ts";
import { fromOwnPage } from "../server/people/guard.ts";
import type { Service } from "../server/service.ts";
import { StepwellError } from "../values/errors.ts";
import { readMessage } from "./messages.ts";
import { createMcpServer, toolsOf } from "./server.ts";

export async function answerMcp(
  service: Service,
  caller: Caller,
  exchange: Exchange,
  request: Request,
): Promise<Response> {
  if (caller.refusal) throw caller.refusal;
  // An event that a model sent must never be recorded as a person's.
  if (isPerson(caller.who))
    throw new StepwellError("forbidden", "MCP takes an API key, and never a person's session.");
  if (!fromOwnPage(exchange))
    throw new StepwellError("forbidden", "MCP takes no request from another origin's page.");
  const read = readMessage(await exchange.body());
  if ("refused" in read) return Response.json(read.refused, { status: 400 });
  const server = createMcpServer(toolsOf(service, { ...caller, who: { ...caller.who, through: "mcp" } }));
  const transport = new WebStandardStreamableHTTPServerTransport({ enableJsonResponse: true });
  await server.connect(transport);
  try {
    return await transport.handleRequest(request, { parsedBody: read.message });
  } finally {
    await server.close();
  }
}
