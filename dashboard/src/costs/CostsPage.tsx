import type { SpendTotal } from "../../../src/engine/chores/spending.ts";
import { api } from "../api/client.ts";
import { useQuery } from "../api/query.ts";
import { to, useRoute } from "../shell/router.tsx";
import { dollars, number } from "../ui/format.ts";
import { Empty, Loaded } from "../ui/Notices.tsx";
import { Facts, Page, Tabs } from "../ui/Page.tsx";
import { Breakdown } from "./Breakdown.tsx";
import { DayChart } from "./DayChart.tsx";
import { lastDays, sum } from "./totals.ts";

const PERIODS = [7, 30, 90];

function Spending({ costs, days }: { costs: SpendTotal[]; days: string[] }) {
  if (costs.length === 0)
    return (
      <div className="card">
        <Empty icon="costs" title="Nothing was spent in these days">
          <p>Usage that steps, workers and agents report is priced and added up here.</p>
        </Empty>
      </div>
    );
  const { costUsd, inputTokens, outputTokens } = sum(costs);
  return (
    <>
      <div className="card padded totals">
        <Facts
          of={{
            Spent: dollars(costUsd),
            "Tokens in": number(inputTokens),
            "Tokens out": number(outputTokens),
          }}
        />
        <DayChart costs={costs} days={days} />
      </div>
      <Breakdown costs={costs} by="workflow" />
      <Breakdown costs={costs} by="model" />
      <Breakdown costs={costs} by="day" />
    </>
  );
}

export function CostsPage() {
  const wanted = Number(useRoute().param("days"));
  const period = PERIODS.includes(wanted) ? wanted : 30;
  const days = lastDays(period);
  const [since] = days;
  const spent = useQuery([since], () => api.call<{ costs: SpendTotal[] }>("list_costs", { since }), {
    everyMs: 5000,
  });
  const tabs = PERIODS.map((each) => ({
    label: `${each} days`,
    href: to.here({ days: each }),
    current: each === period,
  }));
  return (
    <Page title="Costs">
      <Tabs label="Period" tabs={tabs} />
      <Loaded query={spent}>{({ costs }) => <Spending costs={costs} days={days} />}</Loaded>
    </Page>
  );
}
