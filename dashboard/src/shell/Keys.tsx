import { Button } from "../ui/Button.tsx";
import { Dialog } from "../ui/Dialog.tsx";
import { useSections } from "./sections.tsx";

export function Keys({ onClose }: { onClose(): void }) {
  const keys = [
    ["/", "Search"],
    ...useSections().shown.map((section) => [`g ${section[0]}`, `Go to ${section}`]),
    ["j k", "Next or previous row or node"],
    ["Enter", "Open it"],
    ["Esc", "Close a step or a dialog"],
    ["t", "Switch between light and dark"],
    ["?", "Show this list"],
  ];
  return (
    <Dialog title="Keyboard shortcuts" onClose={onClose}>
      <dl className="details">
        {keys.map(([pressed, does]) => (
          <div key={pressed}>
            <dt>
              {pressed?.split(" ").map((key) => (
                <kbd key={key}>{key}</kbd>
              ))}
            </dt>
            <dd>{does}</dd>
          </div>
        ))}
      </dl>
      <div className="actions end">
        <Button onClick={onClose}>Close</Button>
      </div>
    </Dialog>
  );
}
