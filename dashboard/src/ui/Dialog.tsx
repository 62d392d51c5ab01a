import { type ReactNode, useId, useState } from "react";
import { useCommand } from "../api/command.ts";
import { Button } from "./Button.tsx";
import type { IconName } from "./Icon.tsx";
import { Refusal } from "./Notices.tsx";

function showModal(dialog: HTMLDialogElement | null) {
  dialog?.showModal();
  // Closing it, and not only removing it, is what gives the focus back.
  return () => dialog?.close();
}

export function Dialog({
  title,
  onClose,
  children,
}: {
  title: string;
  onClose(): void;
  children: ReactNode;
}) {
  const id = useId();
  return (
    <dialog ref={showModal} aria-labelledby={id} onClose={onClose}>
      <h2 id={id}>{title}</h2>
      {children}
    </dialog>
  );
}

interface CommandProps {
  title: string;
  /** The words on the button that confirms. */
  confirm: string;
  danger?: boolean;
  command(form: FormData): Promise<unknown>;
  children: ReactNode;
}

/** A refusal leaves the form open, with what was typed. */
export function CommandDialog({
  title,
  confirm,
  danger,
  command,
  children,
  onClose,
}: CommandProps & { onClose(): void }) {
  const { run, busy, error } = useCommand();
  return (
    <Dialog title={title} onClose={onClose}>
      <form
        className="stack"
        onSubmit={async (event) => {
          event.preventDefault();
          const form = new FormData(event.currentTarget);
          if (await run(() => command(form))) onClose();
        }}
      >
        {children}
        <Refusal error={error} />
        <div className="actions end">
          <Button onClick={onClose}>Close</Button>
          <Button type="submit" tone={danger ? "danger" : "primary"} disabled={busy}>
            {confirm}
          </Button>
        </div>
      </form>
    </Dialog>
  );
}

/** A button that asks before it acts. */
export function CommandButton({
  label,
  icon,
  primary,
  ...dialog
}: CommandProps & { label: string; icon?: IconName; primary?: boolean }) {
  const [open, setOpen] = useState(false);
  return (
    <>
      <Button icon={icon} tone={primary ? "primary" : undefined} onClick={() => setOpen(true)}>
        {label}
      </Button>
      {open && <CommandDialog {...dialog} onClose={() => setOpen(false)} />}
    </>
  );
}
