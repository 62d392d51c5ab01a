import { type ComponentProps, type ReactNode, useId } from "react";
import { oneLine } from "../ui/value-text.ts";
import { exampleOf, type Field } from "./schema.ts";

interface LabelProps {
  label: string;
  hint?: string;
  required?: boolean;
}

function Labelled({ label, hint, required, children }: LabelProps & { children(props: object): ReactNode }) {
  const id = useId();
  return (
    <div className="field">
      <div>
        <label htmlFor={id}>{label}</label> {!required && <span className="muted">optional</span>}
      </div>
      {children({ id, required, "aria-describedby": hint && `${id}-hint` })}
      {hint && (
        <p id={`${id}-hint`} className="muted">
          {hint}
        </p>
      )}
    </div>
  );
}

export function TextField({ label, hint, required, ...input }: LabelProps & ComponentProps<"input">) {
  return (
    <Labelled {...{ label, hint, required }}>
      {(props) => <input autoComplete="off" {...props} {...input} />}
    </Labelled>
  );
}

export function Checkbox({ name, label }: { name: string; label: string }) {
  return (
    <label className="checkbox">
      <input type="checkbox" name={name} /> {label}
    </label>
  );
}

const shown = (value: unknown) => (typeof value === "string" ? value : oneLine(value));

export function SchemaField({ field }: { field: Field }) {
  const { name, label, required, schema } = field;
  const labelling = { label, required, hint: schema.description };
  const placeholder = schema.default === undefined ? schema.format : shown(schema.default);
  switch (field.control) {
    case "group":
      return (
        <fieldset className="stack">
          <legend>{label}</legend>
          {field.fields.map(([key, inner]) => (
            <SchemaField key={key} field={inner} />
          ))}
        </fieldset>
      );
    case "text":
      return <TextField {...labelling} name={name} placeholder={placeholder} />;
    case "number":
      return <TextField {...labelling} name={name} placeholder={placeholder} type="number" step="any" />;
    case "json":
      return (
        <Labelled {...labelling}>
          {(props) => (
            <textarea
              {...props}
              name={name}
              className="mono"
              rows={4}
              spellCheck={false}
              placeholder={
                placeholder ?? (schema.type ? `JSON, such as ${JSON.stringify(exampleOf(schema))}` : "JSON")
              }
            />
          )}
        </Labelled>
      );
    case "choice":
      return (
        <Labelled {...labelling}>
          {(props) => (
            <select {...props} name={name}>
              <option value="">{placeholder ? `Default (${placeholder})` : "Choose…"}</option>
              {field.choices.map((choice, index) => (
                <option key={oneLine(choice)} value={index}>
                  {shown(choice)}
                </option>
              ))}
            </select>
          )}
        </Labelled>
      );
  }
}
