// Uses Dart DevTools as a person would, and prints what it shows. ../devtools.rs runs this and judges.
// usage: node drive.cjs SCENARIO DEVTOOLS_URL SERVICE_WEBSOCKET_URL TOOLING_DAEMON_URL

const { once } = require("node:events");
const { chromium } = require("playwright-core");

/** @typedef {import("playwright-core").Page} Page */

const PATIENCE_MS = 60_000;
const TALL = { width: 1200, height: 900 };
// Controls that have no name for assistive tools, by their place in a tall window.
const DIFF_MENU = /** @type {const} */ ([250, 130]);
const CONSOLE_INPUT = /** @type {const} */ ([400, 820]);
const RESUME_BUTTON = /** @type {const} */ ([330, 100]);

/**
 * Prints one step's findings, and waits until the test has acted on them.
 * @param {string} step
 * @param {string} findings
 */
async function report(step, findings) {
  console.log(`${findings}\n== ${step}`);
  await once(process.stdin, "data");
}

/**
 * The page is a canvas, which tells its text only to assistive tools.
 * @param {Page} page
 * @param {RegExp} awaited
 * @returns {Promise<string>}
 */
async function shown(page, awaited) {
  for (const deadline = Date.now() + PATIENCE_MS; ; await page.waitForTimeout(300)) {
    const text = await page.locator("body").ariaSnapshot();
    if (awaited.test(text)) return text;
    if (Date.now() > deadline) throw new Error(`${awaited} is not in\n${text}`);
  }
}

/** @param {Page} page */
async function profileProcessor(page) {
  await page.getByRole("button", { name: "Start recording" }).click();
  await page.getByRole("button", { name: "Stop recording" }).waitFor();
  await report("recording", "");
  await page.getByRole("button", { name: "Stop recording" }).click();
  await shown(page, / - \(package:/);
  await page.getByRole("tab", { name: "Call Tree" }).click();
  await page.getByRole("button", { name: "Expand All" }).click();
  const table = await shown(page, /Market\.trade - /);
  await page.screenshot({ path: "cpu.png" });
  await report("profiled", table);
}

/** @param {Page} page */
async function traceInstances(page) {
  await page.getByRole("tab", { name: "Memory" }).click();
  await page.getByRole("button", { name: "Memory chart" }).click();
  const profile = await shown(page, /(D String|P Market\$Order) [1-9]/);
  await page.getByRole("tab", { name: "Trace Instances" }).click();
  const row = page.getByRole("group", { name: /P Market\$Order \d/ });
  // The tab that is sliding away may have such a row too, but with no checkbox.
  const checkbox = row.getByRole("checkbox");
  // The page drops the keys that come before it has drawn the cursor.
  while (!(await checkbox.isVisible())) {
    await page.getByRole("textbox", { name: "Class Filter" }).click();
    await page.keyboard.press("Control+A");
    await page.keyboard.type("Market$Order", { delay: 100 });
  }
  await checkbox.click();
  await row.getByRole("checkbox", { checked: true }).waitFor();
  await report("ticked", profile);
  await page.getByRole("button", { name: "Refresh" }).click();
  await shown(page, /Market\$Order [1-9]/);
  await row.click();
  await page.getByRole("button", { name: "Expand All" }).click();
  const tree = await shown(page, /Market\.main/);
  await page.screenshot({ path: "memory.png" });
  await report("traced", tree);
}

/** @param {Page} page */
async function drawTimeline(page) {
  await page.getByRole("tab", { name: "Performance" }).click();
  const perfetto = page.frameLocator("iframe");
  await perfetto.getByText(/^main \d+/).waitFor();
  await perfetto.locator(".omnibox input").fill("Market.trade");
  await perfetto.getByText(/\d+ \/ [1-9]/).waitFor();
  await page.keyboard.press("Enter");
  const details = perfetto.locator(".details-panel");
  await details.getByText("Market.trade").first().waitFor();
  await page.screenshot({ path: "timeline.png" });
  await report("drawn", await details.innerText());
}

/** @param {Page} page */
async function diffSnapshots(page) {
  await page.setViewportSize(TALL);
  await page.getByRole("button", { name: "Memory chart" }).click();
  // That button's tooltip would cover the tab.
  await page.mouse.move(...CONSOLE_INPUT);
  await page.getByRole("tab", { name: "Diff Snapshots" }).click();
  const panel = page.getByRole("tabpanel", { name: /Take heap snapshot/ });
  await panel.getByRole("button").first().click();
  await shown(page, /Leaky\$Desk/);
  await report("first", "");
  await panel.getByRole("button").first().click();
  await shown(page, /(group "[\d.]+ MB".*){2}Leaky\$Desk/s);
  await page.mouse.click(...DIFF_MENU);
  await page.getByRole("menuitem", { name: "main-1" }).click();
  const table = await shown(page, /Leaky\$Item \d+ \d+ \+/);
  await page.screenshot({ path: "diff.png" });
  await report("compared", table);
}

/** @param {Page} page */
async function stopAtLine(page) {
  await page.setViewportSize(TALL);
  await page.getByRole("button", { name: "32", exact: true }).click();
  await report("set", await shown(page, /Till\.java:32 \(package/));
  await report("stopped", await shown(page, /price: /));
  // The first click only moves the focus from the source to the console, and keys are dropped until the cursor shows.
  for (let click = 0; click < 2; click++) {
    await page.mouse.click(...CONSOLE_INPUT);
    await page.waitForTimeout(1500);
  }
  await page.keyboard.type("this.name", { delay: 150 });
  // The first key takes the suggestion, and the second evaluates.
  await page.keyboard.press("Enter", { delay: 800 });
  await page.keyboard.press("Enter");
  const evaluated = await shown(page, /> this\.name.*button "'/s);
  await page.screenshot({ path: "debugger.png" });
  await report("evaluated", evaluated);
  await page.mouse.click(...RESUME_BUTTON);
  await report("resumed", "");
}

/**
 * Each starts on its own screen, because a click on a tab while DevTools starts can leave it between two screens.
 * @type {Record<string, {screen: string, steps: ((page: Page) => Promise<void>)[]}>}
 */
const SCENARIOS = {
  profile: { screen: "cpu-profiler", steps: [profileProcessor, traceInstances, drawTimeline] },
  snapshots: { screen: "memory", steps: [diffSnapshots] },
  debugger: { screen: "debugger", steps: [stopAtLine] },
};

async function main() {
  const { screen, steps } = SCENARIOS[process.argv[2]];
  const servers = process.argv.slice(3).map((url) => new URL(url));
  /** @param {URL} url */
  const isForeign = (url) => !servers.some((server) => server.host === url.host);
  const browser = await chromium.launch({
    executablePath: process.env.CHROMIUM,
    args: ["--enable-unsafe-swiftshader", "--use-angle=swiftshader"],
  });
  const page = await browser.newPage({
    viewport: { width: 1200, height: 640 },
    serviceWorkers: "block",
    locale: "en-US",
  });
  try {
    // DevTools looks for surveys and release notes, and Perfetto for a program on another port.
    await page.context().route(isForeign, (route) => route.abort());
    await page.context().routeWebSocket(isForeign, (socket) => socket.close());
    page.setDefaultTimeout(PATIENCE_MS);
    await page.goto(`${servers[0]}${screen}?uri=${servers[1]}`);
    await page.locator("flt-semantics-placeholder").dispatchEvent("click");
    await page.getByRole("button", { name: "No thanks" }).click();
    for (const step of steps) await step(page);
  } catch (error) {
    await page.screenshot({ path: "failure.png" });
    throw error;
  } finally {
    await browser.close();
    process.stdin.destroy();
  }
}

main();
