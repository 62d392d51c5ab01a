// A workflow's diagram, as data.
import { z } from "zod";
import { isPerson } from "../../engine/api/approvals.ts";
import { allows } from "../caller.ts";
import { operation } from "../operation.ts";
import * as s from "./schemas.ts";

const place = { file: z.string(), line: s.count };

export const graphs = [
  operation({
    name: "get_graph",
    summary: "Read the diagram of a version of a workflow",
    method: "GET",
    path: "/graph",
    scope: "read",
    input: z.strictObject({
      workflow: s.name,
      version: s.version.optional().describe("Default: the one that new runs get."),
      run: s.run.optional().describe("For a flow: draw this run's steps, in place of the latest runs'."),
    }),
    target: "workflow",
    output: z.object({
      workflow: z.string(),
      version: s.version,
      versions: z.array(s.version).describe("The workflow's, highest first."),
      drawn_from: z.enum(["source", "definition", "runs"]),
      graph: s.payload.describe("As `stepwell diagram --format json` prints a workflow, or null."),
      lines: z
        .array(s.component("SourceLine", z.object({ ...place, text: z.string() })))
        .describe("The source at each node. Empty for a key without the scope admin."),
      warnings: z.array(
        s.component(
          "SourceWarning",
          z.object({ ...place, column: s.count, code: z.string(), message: z.string() }),
        ),
      ),
      problem: z.string().nullable().describe("Why there is no graph."),
    }),
    async handle(asked, { service, project, caller }) {
      const { readGraph } = await import("../graphs/read.ts");
      const drawn = await readGraph(service.engine, project, asked);
      return isPerson(caller.who) || allows(caller, "admin") ? drawn : { ...drawn, lines: [] };
    },
  }),
];
