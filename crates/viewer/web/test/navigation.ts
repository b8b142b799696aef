// Getting around on the timeline, and back to where one was.

import assert from "node:assert/strict";
import { type Driver, figure, until } from "./driver";

export async function navigation(driver: Driver) {
  await driver.view("deep.trace");
  await driver.settle();
  await keyboard(driver);
  await focus(driver);
  await onlyThisThread(driver);
  await scrollPosition(driver);
  await exceptionMark(driver);
  await smallWindow(driver);
  await pool(driver);
  await wholeViewOfTrigger(driver);
}

const scrollTop = (driver: Driver) => driver.page.locator(".tracks").evaluate((tracks) => tracks.scrollTop);
const threads = (driver: Driver) => driver.page.locator(".tracks h3 button");

async function stepsTo(driver: Driver, key: string, method: string) {
  await driver.page.keyboard.press(key);
  await driver.selects(method);
}

async function keyboard(driver: Driver) {
  await stepsTo(driver, "ArrowDown", "Deep.level0");
  await stepsTo(driver, "]", "Deep.level0");
  await until(
    "the next thread's call is selected",
    async () => (await driver.facets(driver.region("Selected call"))).Thread === "beta",
  );
  await driver.press("[");
  for (let level = 1; level < 60; level++) await stepsTo(driver, "ArrowDown", `Deep.level${level}`);
  await stepsTo(driver, "ArrowDown", "Leaf.work");
  assert.equal((await driver.facets(driver.region("Selected call"))).Wall, "25.0 ms", "the longest callee");
  await stepsTo(driver, "ArrowUp", "Deep.level59");
  assert((await scrollTop(driver)) > 300);
}

async function focus(driver: Driver) {
  await driver.region("Selected call").getByRole("button", { name: "Focus" }).click();
  await until("only the thread with the call is left", async () => (await threads(driver).count()) === 1);
  await driver.settle();
  assert.equal(await scrollTop(driver), 0);
  await driver.page.mouse.move(...(await driver.point(0.4, 1)));
  await driver.page.getByRole("tooltip").getByText("Leaf.work").waitFor();
  await driver.page.getByRole("button", { name: "Remove Focus" }).click();
  await driver.press("Escape");
}

async function onlyThisThread(driver: Driver) {
  const { page } = driver;
  await driver.region("Threads").getByRole("button", { name: "delta" }).click();
  const header = page.locator(".tracks h3", { hasText: "delta" });
  await header.getByRole("link", { name: "Only this thread" }).click();
  await until("one thread is left", async () => (await threads(driver).count()) === 1);
  assert.equal(await threads(driver).getAttribute("aria-expanded"), "true");
  await page.getByRole("button", { name: "Remove Thread" }).click();
  await until("all threads are back", async () => (await threads(driver).count()) === 4);
  await driver.settle();
}

/** Far enough down that the threads above have never been drawn after the reload. */
async function scrollPosition(driver: Driver) {
  const { page } = driver;
  const offset = async () => {
    const [track, tracks] = [page.locator(".tracks section", { hasText: "gamma" }), page.locator(".tracks")];
    return Math.round(((await tracks.boundingBox())?.y ?? 0) - ((await track.boundingBox())?.y ?? 0));
  };
  // A thread gets its height as it comes into sight.
  while ((await offset()) !== 200) {
    await page.locator(".tracks").evaluate((tracks, by) => tracks.scrollBy(0, by), 200 - (await offset()));
    await driver.settle();
  }
  await until("the URL has the position", () => driver.state("scroll") === "2.200");
  const comesBack = (how: string) => until(`${how} keeps the position`, async () => (await offset()) === 200);
  await page.reload();
  await comesBack("a reload");
  await driver.open("Methods");
  await page.goBack();
  await comesBack("Back from another view");
  await driver.region("Threads").getByRole("button", { name: "main" }).click();
  await until("the first thread is at the top", async () => (await scrollTop(driver)) === 0);
  await page.goBack();
  await comesBack("Back in the timeline");
  await page.goForward();
  await driver.settle();
}

async function exceptionMark(driver: Driver) {
  const [x, y] = await driver.point(0.75, 0);
  await driver.page.mouse.click(x, y - 13);
  await driver.selects("Leaf.work");
  await driver.sees("It ended by an exception.");
  assert.equal(figure((await driver.facets(driver.region("Selected call"))).Wall), 150);
}

async function smallWindow(driver: Driver) {
  await driver.page.setViewportSize({ width: 1024, height: 640 });
  await driver.settle();
  const box = await driver.page.getByRole("list", { name: "Callers" }).boundingBox();
  assert(box && Math.min(box.height, 640 - box.y) > 8 * 17, JSON.stringify(box));
  await driver.view("counted.trace");
  await driver.open("Methods");
  const names = await driver.region("Methods").getByRole("columnheader", { name: "Method" }).boundingBox();
  assert(names && names.width >= 240, JSON.stringify(names));
}

async function pool(driver: Driver) {
  await driver.view("pool.trace");
  await driver.settle();
  assert.equal(await threads(driver).count(), 24);
  assert(await driver.page.locator(".tracks").evaluate((tracks) => tracks.scrollHeight <= tracks.clientHeight));
  await driver.page.mouse.click(...(await driver.point(0.5, 3)));
  await driver.page.locator(".tracks [aria-expanded=true]").waitFor();
  await driver.press("c");
  assert.equal(await driver.page.locator(".tracks [aria-expanded=true]").count(), 0);
}

async function wholeViewOfTrigger(driver: Driver) {
  const { page } = driver;
  await driver.view("trigger.trace");
  await driver.selects("Api.order");
  await driver.press("Escape", "0");
  for (const leaveAndReturn of [() => page.reload(), () => driver.open("Methods").then(() => page.goBack())]) {
    await leaveAndReturn();
    await page.waitForLoadState("networkidle");
    await driver.settle();
    assert.deepEqual(
      ["view", "start", "call"].map((name) => driver.state(name)),
      ["timeline", null, null],
    );
  }
}
