export { attempts, type Mock, type MockContext, timesOut } from "./mocks.ts";
export { type TestEvent, type TestOptions, type TestResult, testWorkflow } from "./test-workflow.ts";
