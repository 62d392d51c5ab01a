import { messageOf } from "../../../src/values/errors.ts";
import { switchKey } from "../api/client.ts";
import { INBOX_PAGE, useInbox, useRefusal } from "../inbox/useInbox.ts";
import { IconButton } from "../ui/Button.tsx";
import { bounded, nameOf, words } from "../ui/format.ts";
import { Icon } from "../ui/Icon.tsx";
import { toast } from "../ui/Toasts.tsx";
import logo from "./logo.svg";
import { Link } from "./router.tsx";
import { useSections } from "./sections.tsx";
import { useSession } from "./session.ts";
import { switchTheme } from "./theme.ts";

/** The requests that whoever is signed in may answer. */
function InboxCount() {
  const refusalOf = useRefusal();
  const count = useInbox().data?.approvals.filter((request) => !refusalOf(request)).length;
  return count ? <span className="count urgent">{bounded(count, INBOX_PAGE)}</span> : null;
}

async function signOut(): Promise<void> {
  const { ok, status } = await fetch("auth/sign-out", { method: "POST" });
  if (!ok) throw new Error(`the server answered ${status}`);
  switchKey(undefined);
}

export function Sidebar({ onSearch, onKeys }: { onSearch?(): void; onKeys(): void }) {
  const { who, role, project, scopes, dev } = useSession();
  const { shown, current } = useSections();
  return (
    <header className="sidebar">
      <Link className="brand" href="./">
        <img src={logo} alt="" width={24} height={24} />
        Stepwell
        {dev && <span className="count">dev</span>}
      </Link>
      {onSearch && (
        <button type="button" className="button search" aria-label="Search" onClick={onSearch}>
          <Icon name="search" />
          <span className="grow wide">Search</span>
          <kbd className="wide">/</kbd>
        </button>
      )}
      <nav aria-label="Sections">
        {shown.map((section) => (
          <Link key={section} href={section} aria-current={section === current ? "page" : undefined}>
            <Icon name={section} />
            <span className="grow">{words(section)}</span>
            {section === "inbox" && <InboxCount />}
          </Link>
        ))}
      </nav>
      <div className="account">
        <p className="wide">
          <span className="clip" title={nameOf(who)}>
            {nameOf(who)}
          </span>
          <span className="clip muted small">
            {role ?? `${scopes.join(", ")} key`} · {project}
          </span>
        </p>
        <IconButton icon="theme" label="Switch between light and dark" onClick={switchTheme} />
        <IconButton
          icon="keyboard"
          label="Keyboard shortcuts"
          className="button quiet square wide"
          onClick={onKeys}
        />
        <IconButton
          icon="leave"
          label="Sign out"
          onClick={() => signOut().catch((error) => toast(`You are still signed in: ${messageOf(error)}`))}
        />
      </div>
    </header>
  );
}
