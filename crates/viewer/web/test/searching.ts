// The search box in each view, and the rows that are not shown at first.

import assert from "node:assert/strict";
import { resolve } from "node:path";
import { pathToFileURL } from "node:url";
import { callreel, type Driver, until } from "./driver";

export async function searching(driver: Driver) {
  await onTimeline(driver);
  await inChanges(driver);
  await driver.view("wide.trace");
  await inFoldedTree(driver);
  await unfoldedBranches(driver);
  await pastFiveThousand(driver);
  await leftOutOfFile(driver);
}

const box = (driver: Driver) => driver.page.getByRole("searchbox", { name: "Search" });
const says = (driver: Driver, text: string) =>
  until(`the search says ${text}`, async () => (await driver.page.getByLabel("Matches").innerText()) === text);

async function onTimeline(driver: Driver) {
  await driver.view("deep.trace");
  await box(driver).fill("leaf.work");
  await says(driver, "3 calls");
  for (const [key, position] of [
    ["Enter", 1],
    ["Enter", 2],
    ["Enter", 3],
    ["Enter", 1],
    ["Shift+Enter", 3],
  ] as const) {
    await driver.press(key);
    await says(driver, `${position} of 3`);
  }
  const shown = await driver.region("Selected call").getByRole("heading").getByRole("link").innerText();
  assert.equal(shown, "Leaf.work(int, String)\napp");
  await box(driver).fill("String");
  await says(driver, "No call matches");
  await box(driver).fill(shown.replace("\n", " "));
  await says(driver, "3 of 3");
  await driver.region("Heaviest methods").getByText("Leaf.work").waitFor();
  await driver.press("Escape");
  assert.deepEqual([await box(driver).inputValue(), driver.state("search")], ["", null]);
}

async function inChanges(driver: Driver) {
  await driver.view("deep.trace", "slower.trace");
  await driver.region("Changed methods").getByText("Leaf.work").waitFor();
  await box(driver).fill("nothing");
  await driver.sees("No changed method matches the search");
}

async function inFoldedTree(driver: Driver) {
  await driver.open("Top down");
  await box(driver).fill("leaf999");
  await says(driver, "1 of 11");
  await driver.press("Enter");
  await says(driver, "2 of 11");
  const names = (await driver.rows("Top down")).map((row) => row.Method);
  assert.deepEqual(
    names.slice(0, 5),
    ["main", "group9", "leaf999", "group99", "leaf9990"].map((name) => `app.Wide.${name}()`),
  );
  assert.match(await driver.page.locator("tr.cursor").innerText(), /leaf9990/);
  await driver.press("Escape");
}

/** The second of them is so light that its children come only when asked for. */
async function unfoldedBranches(driver: Driver) {
  const { page } = driver;
  const table = driver.region("Top down");
  const row = (name: string) => table.getByRole("row").filter({ hasText: `Wide.${name}(` });
  await row("group1").getByRole("button", { name: "Unfold" }).click();
  await table.focus();
  await driver.press("End", "ArrowRight", "PageDown");
  await row("leaf9900").waitFor();
  await driver.press("PageDown");
  const top = await table.evaluate((table) => table.scrollTop);
  await until("the URL has the position", () => driver.state("top") === String(top));
  const rows = await driver.rows("Top down");
  for (const leaveAndReturn of [() => page.reload(), () => driver.open("Methods").then(() => page.goBack())]) {
    await leaveAndReturn();
    await until(
      "the same rows are in sight",
      async () => JSON.stringify(await driver.rows("Top down")) === JSON.stringify(rows),
    );
  }
}

async function pastFiveThousand(driver: Driver) {
  await driver.open("Bottom up");
  const table = driver.region("Bottom up");
  await table.focus();
  await driver.press("End");
  await table.getByText("5,101 lighter methods").getByRole("button", { name: "Show" }).click();
  await table.getByText("Wide.leaf5000").waitFor();
  await box(driver).fill("leaf9999");
  await says(driver, "1 of 1");
  await table.getByRole("button", { name: "Unfold" }).click();
  await table.getByText("Wide.group99").waitFor();
}

async function leftOutOfFile(driver: Driver) {
  const { page } = driver;
  callreel("convert", "wide.trace", "--to", "html", "-o", "wide.html");
  await driver.goTo(pathToFileURL(resolve("wide.html")).href);
  const flame = page.getByRole("img", { name: "Flame graph" });
  await driver.settle();
  await flame.hover({ position: { x: ((await flame.boundingBox())?.width ?? 0) - 3, y: 3 * 18 + 9 } });
  await page.getByRole("tooltip").getByText("100 lighter methods left out").waitFor();
  await driver.open("Top down");
  await driver.region("Top down").focus();
  await driver.press("End", "ArrowRight", "End");
  await driver.sees("100 lighter methods left out of this file");
}
