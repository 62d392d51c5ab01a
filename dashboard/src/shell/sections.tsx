import type { ReactNode } from "react";
import { allows, type Scope } from "../../../src/server/caller.ts";
import { SECTIONS, type Section } from "../../../src/server/http/dashboard-sections.ts";
import { AppPage } from "../apps/AppPage.tsx";
import { AppsPage } from "../apps/AppsPage.tsx";
import { CostsPage } from "../costs/CostsPage.tsx";
import { ErasurePage } from "../erasure/ErasurePage.tsx";
import { InboxPage } from "../inbox/InboxPage.tsx";
import { RunPage } from "../run/RunPage.tsx";
import { RunsPage } from "../runs/RunsPage.tsx";
import { WorkflowPage } from "../workflows/WorkflowPage.tsx";
import { WorkflowsPage } from "../workflows/WorkflowsPage.tsx";
import { useRoute } from "./router.tsx";
import { useSession } from "./session.ts";

/** `scope` is what it takes to be shown the section. */
export const PAGES: Record<Section, { scope?: Scope; draw(name?: string): ReactNode }> = {
  runs: { scope: "read", draw: (id) => (id ? <RunPage key={id} id={id} /> : <RunsPage />) },
  workflows: { scope: "read", draw: (name) => (name ? <WorkflowPage name={name} /> : <WorkflowsPage />) },
  inbox: { draw: () => <InboxPage /> },
  apps: { scope: "read", draw: (name) => (name ? <AppPage name={name} /> : <AppsPage />) },
  costs: { scope: "read", draw: () => <CostsPage /> },
  erasure: { scope: "admin", draw: () => <ErasurePage /> },
};

export function useSections() {
  const session = useSession();
  const shown = SECTIONS.filter((section) => !PAGES[section].scope || allows(session, PAGES[section].scope));
  const wanted = useRoute().section ?? shown[0];
  return { shown, current: shown.find((section) => section === wanted) };
}
