import { useState } from "react";
import { apiKey, readMe, refused } from "../api/client.ts";
import { useQuery } from "../api/query.ts";
import { useStore } from "../api/store.ts";
import { Loaded } from "../ui/Notices.tsx";
import { Shell } from "./Shell.tsx";
import { SignIn } from "./SignIn.tsx";
import { type Session, SessionContext } from "./session.ts";

export function App() {
  // In `stepwell dev`, this is also how a save is noticed.
  const [everyMs, setEveryMs] = useState(30_000);
  const session = useQuery([], () => readMe(apiKey), { everyMs, revision: useStore(refused) });
  if (session.data?.dev && everyMs !== 1500) setEveryMs(1500);
  return (
    <Loaded query={session}>
      {(me) =>
        me.who ? (
          <SessionContext value={me as Session}>
            <Shell />
          </SessionContext>
        ) : (
          <SignIn me={me} />
        )
      }
    </Loaded>
  );
}
