import { useState } from "react";
import { online } from "../api/client.ts";
import { useStore } from "../api/store.ts";
import { Icon } from "../ui/Icon.tsx";
import { Empty } from "../ui/Notices.tsx";
import { Page } from "../ui/Page.tsx";
import { Toasts } from "../ui/Toasts.tsx";
import { Boundary } from "./Boundary.tsx";
import { Keys } from "./Keys.tsx";
import { navigate, useRoute } from "./router.tsx";
import { Search } from "./Search.tsx";
import { Sidebar } from "./Sidebar.tsx";
import { PAGES, useSections } from "./sections.tsx";
import { useMay, useSession } from "./session.ts";
import { focusRow, useShortcuts } from "./shortcuts.ts";
import { switchTheme } from "./theme.ts";

function Banners() {
  const { problem } = useSession();
  return (
    <div role="status">
      {!useStore(online) && (
        <p className="banner tone-held">
          <Icon name="spinner" /> The server is not answering. Reconnecting…
        </p>
      )}
      {problem && (
        <p className="banner tone-bad">
          The last save did not load. Any code from before it is still served: {problem}
        </p>
      )}
    </div>
  );
}

export function Shell() {
  const { name } = useRoute();
  const { shown, current } = useSections();
  const [dialog, setDialog] = useState<"search" | "keys">();
  const search = useMay("read") ? () => setDialog("search") : undefined;
  useShortcuts({
    ...Object.fromEntries(shown.map((section) => [`g ${section[0]}`, () => navigate(section)])),
    "/": () => search?.(),
    "?": () => setDialog("keys"),
    j: () => focusRow(1),
    k: () => focusRow(-1),
    t: switchTheme,
  });
  return (
    <div className="shell">
      <Sidebar onSearch={search} onKeys={() => setDialog("keys")} />
      <main key={`${current}/${name}`}>
        <Banners />
        <Boundary>
          {current ? (
            PAGES[current].draw(name)
          ) : (
            <Page title="Not allowed">
              <Empty icon="stop" title="Your role does not include this page" />
            </Page>
          )}
        </Boundary>
      </main>
      {dialog === "search" && <Search onClose={() => setDialog(undefined)} />}
      {dialog === "keys" && <Keys onClose={() => setDialog(undefined)} />}
      <Toasts />
    </div>
  );
}
