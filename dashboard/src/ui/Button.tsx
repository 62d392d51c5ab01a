import { type ComponentProps, useState } from "react";
import { Icon, type IconName } from "./Icon.tsx";

type Props = ComponentProps<"button"> & { icon?: IconName; tone?: "primary" | "danger" | "quiet" };

export function Button({ icon, tone, children, ...props }: Props) {
  return (
    <button type="button" className={`button ${tone ?? ""}`} {...props}>
      {icon && <Icon name={icon} />}
      {children}
    </button>
  );
}

export function IconButton({ label, ...props }: Props & { icon: IconName; label: string }) {
  return <Button className="button quiet square" aria-label={label} title={label} {...props} />;
}

export function CopyButton({ label, text }: { label: string; text: () => string }) {
  const [copied, setCopied] = useState(false);
  // Browsers give a clipboard only to pages on HTTPS or this machine.
  if (!navigator.clipboard) return null;
  const copy = () => navigator.clipboard.writeText(text()).then(() => setCopied(true));
  return (
    <IconButton
      icon={copied ? "check" : "copy"}
      label={label}
      onClick={copy}
      onBlur={() => setCopied(false)}
    />
  );
}
