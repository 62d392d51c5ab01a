// Chromium, for the suites that time the dashboard.

export async function launchChromium() {
  const { chromium } = await import("playwright-core");
  return chromium.launch({ executablePath: process.env.CHROMIUM ?? "/usr/bin/chromium" });
}

/** A page that has the `apiKey` of each of the `sites`, by its `url`. */
export async function signedInPage(browser, sites) {
  const page = await browser.newPage({ viewport: { width: 1280, height: 900 } });
  await page.addInitScript((all) => {
    const site = all.find(({ url }) => url === location.origin);
    if (site) sessionStorage.setItem("stepwell.key", site.apiKey);
  }, sites);
  return page;
}
