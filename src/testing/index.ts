export { answer, type Move, noAnswer, type Script, type ScriptedTurn, scripted } from "./agents.ts";
export { attempts, type Mock, type MockContext, timesOut } from "./mocks.ts";
export { type TestEvent, type TestOptions, type TestResult, testWorkflow } from "./test-workflow.ts";
