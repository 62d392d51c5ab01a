// A Go client made by OpenAPI Generator from the served document.
import { createRequire } from "node:module";
import { join } from "node:path";
import { expect, test } from "vitest";
import { startProcess, writeFiles } from "../support/cli.ts";
import { sqlite, tempDir } from "../support/stores.ts";
import { openServer } from "./support.ts";

const JAR = createRequire(import.meta.url).resolve(
  "@openapitools/openapi-generator-cli/bin/openapi-generator.jar",
);

/** The last stable release that npm holds whole reads OpenAPI 3.0, which spells these otherwise. */
function asOpenApi30(key, value) {
  if (key === "openapi") return "3.0.3";
  if (key === "propertyNames" || (key === "additionalProperties" && value === false)) return undefined;
  if (value?.anyOf?.[1]?.type === "null")
    return { ...value, ...value.anyOf[0], anyOf: undefined, nullable: true };
  if (value?.type?.[1] === "null") return { ...value, type: value.type[0], nullable: true };
  // It has no Go type for a choice of types.
  return value?.anyOf || Array.isArray(value?.type) ? {} : value;
}

const MAIN = `package main

import (
	"context"
	"fmt"
	"os"
	"stepwell"
)

func must[T any](value T, _ any, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func main() {
	config := stepwell.NewConfiguration()
	config.Servers[0].URL = os.Args[1]
	api := stepwell.NewAPIClient(config)
	ctx := context.WithValue(context.Background(), stepwell.ContextAccessToken, os.Args[2])

	start := stepwell.NewStartRunRequest()
	start.SetWorkflow("tasks")
	start.SetInput([]any{map[string]any{"type": "square", "input": 12}})
	run := must(api.RunsApi.StartRun(ctx).StartRunRequest(*start).Execute())

	claim := stepwell.NewClaimStepsRequest("go")
	claim.SetWaitMs(20000)
	lease := must(api.WorkersApi.ClaimSteps(ctx).ClaimStepsRequest(*claim).Execute()).Leases[0]
	completion := stepwell.NewCompleteStepRequest()
	completion.SetOutput(lease.GetInput().(float64) * lease.GetInput().(float64))
	must(api.WorkersApi.CompleteStep(ctx, lease.LeaseId).CompleteStepRequest(*completion).Execute())

	result := must(api.RunsApi.GetRunResult(ctx, run.RunId).WaitMs(20000).Execute())
	detail := must(api.RunsApi.GetRun(ctx, run.RunId).Execute())
	_, refused, _ := api.RunsApi.GetRun(ctx, "run_none").Execute()
	fmt.Println(result.Status, result.GetOutput(), detail.Attempts[0].GetOwner(), refused.StatusCode)
}
`;

test("a generated Go client starts a run, serves its task and reads its result", {
  timeout: 180_000,
}, async () => {
  const { url, apiKey } = await openServer(sqlite);
  const cwd = tempDir();
  const document = await (await fetch(`${url}/v1/api/openapi.json`)).text();
  writeFiles(cwd, { "openapi.json": JSON.stringify(JSON.parse(document, asOpenApi30)), "main.go": MAIN });
  const opens = ["util", "lang"].map((name) => `--add-opens=java.base/java.${name}=ALL-UNNAMED`);
  const generate = [
    "generate",
    "-g",
    "go-experimental",
    "-i",
    "openapi.json",
    "-o",
    "src/stepwell",
    "--package-name",
    "stepwell",
  ];
  const java = ["-XX:TieredStopAtLevel=1", ...opens, "-jar", JAR, ...generate];
  const generated = await startProcess("java", java, { cwd }).ended;
  expect(generated.code, generated.output.slice(-2000)).toBe(0);
  // Debian keeps golang.org/x/oauth2, which the generated code imports, in /usr/share/gocode.
  const env = { GO111MODULE: "off", GOPATH: `${cwd}:/usr/share/gocode`, GOFLAGS: "" };
  const { output } = await startProcess("go", ["run", join(cwd, "main.go"), url, apiKey], { cwd, env }).ended;
  expect(output).toBe("succeeded [144] go 404\n");
});
