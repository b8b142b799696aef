// Names made of markup stay text, on the served page and in the standalone one.

import assert from "node:assert/strict";
import { resolve } from "node:path";
import { pathToFileURL } from "node:url";
import { callreel, type Driver } from "./driver";
import { sameAsReport } from "./numbers";

async function everyViewIsText(driver: Driver, markup: string) {
  const { page } = driver;
  await driver.settle();
  const check = async (place: string) => {
    assert.equal(await page.locator("#app img, #app script, #injected").count(), 0, place);
    assert.equal(await page.evaluate(() => "wasInjected" in window), false, place);
  };
  for (const tab of await driver.tabs()) {
    await driver.open(tab);
    await check(tab);
    const isDrawn = tab === "Flame graph";
    if (isDrawn) await page.getByRole("img", { name: tab }).hover({ position: { x: 9, y: 27 } });
    await page.locator("main").getByText(markup).first().waitFor();
  }
  await driver.open("Methods");
  await driver.region("Methods").getByRole("link").first().click();
  await page.getByRole("heading").getByText(markup).first().waitFor();
  await check("a method's page");
}

export async function markup(driver: Driver, markup: string, android: string) {
  await driver.view("markup.trace");
  await driver.page.getByRole("heading", { name: `thread ${markup}` }).waitFor();
  await everyViewIsText(driver, markup);

  const standalone = async (...words: string[]) => {
    callreel("convert", ...words, "--to", "html", "-o", "out.html");
    await driver.goTo(pathToFileURL(resolve("out.html")).href);
  };
  await standalone("markup.trace");
  assert((await driver.tabs()).includes("Findings"));
  await everyViewIsText(driver, markup);

  await standalone(android, android, "--hide", "java.**");
  await driver.sees("Hide java.**");
  assert.deepEqual(await driver.tabs(), ["Flame graph", "Top down", "Bottom up", "Methods"]);
  await driver.page.getByRole("img", { name: "Flame graph" }).click({ position: { x: 2, y: 27 } });
  await driver.sees("Zoom out");
  await sameAsReport(driver, android, [android, "--hide", "java.**"]);
}
