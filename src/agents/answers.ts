// The schema of a turn's answer, as its prompt shows it and as answers are held to it.
import { invalid } from "../values/check.ts";
import { compileJsonSchema, type Schema, toJsonSchema, validate } from "../values/schema.ts";

const TEXT: Schema = {
  "~standard": {
    version: 1,
    vendor: "stepwell",
    validate: (value: unknown) =>
      typeof value === "string" ? { value } : { issues: [{ message: "must be a string" }] },
    jsonSchema: { input: () => ({ type: "string" }) },
  },
};

const texts = new WeakMap<Schema, string>();

/** Rejects when no agent could be held to the schema, so that none is started in vain. */
export async function schemaTextOf(schema = TEXT): Promise<string> {
  const known = texts.get(schema);
  if (known) return known;
  const json = toJsonSchema(schema);
  if (!json)
    throw invalid("The turn's schema has no JSON Schema to show the agent. Use only types that JSON has.");
  if (json === schema) await compileJsonSchema(json);
  const text = JSON.stringify(json);
  texts.set(schema, text);
  return text;
}

/** Gives the answer as it was accepted, and what the schema makes of it. */
export async function checkAnswer(sent: unknown, schema = TEXT): Promise<{ sent: unknown; value: unknown }> {
  const check = async (candidate: unknown) => ({
    sent: candidate,
    value: await validate(schema, candidate, "The result"),
  });
  try {
    return await check(sent);
  } catch (error) {
    // Models often send JSON as a string when an argument has no one type.
    if (typeof sent !== "string") throw error;
    let parsed: unknown;
    try {
      parsed = JSON.parse(sent);
    } catch {
      throw error;
    }
    return check(parsed);
  }
}
