import { navigate, to } from "../shell/router.tsx";
import { Button } from "../ui/Button.tsx";
import { number } from "../ui/format.ts";
import type { Operation } from "./history.ts";

/** Chooses among the operations of a node that the run passed more than once. */
export function Rounds({ operations, current }: { operations: Operation[]; current: Operation }) {
  const index = operations.indexOf(current);
  const troubled = (operation: Operation) =>
    operation !== current && ["failed", "retrying"].includes(operation.status);
  const choices = {
    Previous: operations[index - 1],
    Next: operations[index + 1],
    "Next failure": operations.slice(index).find(troubled) ?? operations.find(troubled),
  };
  return (
    <div className="actions">
      <span className="muted grow">
        {number(index + 1)} of {number(operations.length)}
      </span>
      {Object.entries(choices).map(([label, operation]) => (
        <Button
          key={label}
          disabled={!operation}
          onClick={() => navigate(to.here({ op: operation?.id }), { replace: true })}
        >
          {label}
        </Button>
      ))}
    </div>
  );
}
