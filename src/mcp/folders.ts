// Lets a model on this machine deploy a folder by its path, in place of spelling out its files.
import type { Tool } from "@modelcontextprotocol/sdk/types.js";
import type { AppFile } from "../apps/records.ts";
import { invalid } from "../values/check.ts";
import { refused, type Tools } from "./server.ts";
import { TOOLS } from "./tools.ts";

const DIR = {
  type: "string",
  description: "In place of files: the path of the folder that holds wirl.json.",
};

const deploys = (name: string) => TOOLS.get(name)?.operation.name === "deploy_app";

function withDir(tool: Tool): Tool {
  const { properties, required } = tool.inputSchema;
  const changed = {
    properties: { dir: DIR, ...properties },
    required: required?.filter((field) => field !== "files"),
  };
  return { ...tool, inputSchema: { ...tool.inputSchema, ...changed } };
}

export function withFolders(tools: Tools, read: (dir: string) => AppFile[]): Tools {
  return {
    list: async () => (await tools.list()).map((tool) => (deploys(tool.name) ? withDir(tool) : tool)),
    async call(params, signal) {
      const { dir, ...args } = params.arguments ?? {};
      if (dir === undefined || !deploys(params.name)) return tools.call(params, signal);
      try {
        if (typeof dir !== "string" || "files" in args)
          throw invalid("Give a folder's path as dir, or else files.");
        // No folder is read for a caller who may not deploy.
        const mayDeploy = (await tools.list()).some(({ name }) => name === params.name);
        args.files = mayDeploy ? read(dir) : [];
      } catch (error) {
        return refused(error);
      }
      return tools.call({ ...params, arguments: args }, signal);
    },
  };
}
