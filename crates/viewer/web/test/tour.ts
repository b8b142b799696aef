// What a person does with a real trace: open, zoom, search, select, switch views, go back and reload.

import assert from "node:assert/strict";
import { callreel, type Driver, figure, until } from "./driver";
import { report, sameAsReport } from "./numbers";

/** `method` is a `Class.name` that is called several times, and `hidden` a pattern. */
export async function tour(driver: Driver, file: string, thread: string, method: string, hidden: string) {
  await driver.view(file);
  await firstScreen(driver, file, thread);
  await zoom(driver);
  await searchAndSelect(driver, file, method);
  await sameAsReport(driver, file, []);
  await methodPage(driver, file, method);
  await filters(driver, file, hidden);
  await unfolding(driver);
  await flameGraph(driver);
}

async function firstScreen(driver: Driver, file: string, thread: string) {
  await driver.settle();
  assert((await driver.colours("Timeline")) > 20);
  await driver.page.getByRole("heading", { name: thread }).first().waitFor();
  const first = (await driver.region("Heaviest methods").getByRole("listitem").first().innerText()).split("\n");
  const line =
    callreel("report", file, "--top", "1")
      .split("\n")
      .find((line) => /^[ ~]*\d/.test(line)) ?? "";
  const [time = "?", share = "?", name = "?"] = first.map((part) => part.replace(/^~|%$|\(.*/g, ""));
  assert(line.includes(time) && line.includes(share) && line.includes(name.split(".")[1] ?? "?"), `${first}\n${line}`);
}

async function zoom(driver: Driver) {
  const { page } = driver;
  const length = () => Number(driver.state("end")) - Number(driver.state("start"));
  const changed = async (what: string, action: () => Promise<unknown>) => {
    const before = page.url();
    await action();
    await until(what, () => page.url() !== before);
    await driver.settle();
    return length();
  };
  await page.mouse.move(...(await driver.point(0.6, 1)));
  const closer = await changed("W zooms", () => driver.press("w"));
  await page.keyboard.down("Control");
  assert((await changed("the wheel zooms", () => page.mouse.wheel(0, -100))) < closer);
  await page.keyboard.up("Control");
  const start = Number(driver.state("start"));
  await changed("A pans", () => driver.press("a"));
  assert(Number(driver.state("start")) < start);
  await changed("0 shows all", () => driver.press("0"));
  assert.equal(driver.state("start"), null);
}

async function searchAndSelect(driver: Driver, file: string, method: string) {
  const { page } = driver;
  const [owner, name] = method.split(".");
  const sql = `SELECT start_ns FROM calls WHERE class LIKE '%.${owner}' AND name LIKE '${name}%' ORDER BY 1 LIMIT 3`;
  const starts = callreel("query", file, sql, "--csv").trim().split("\n").slice(1).map(Number);
  const panel = driver.region("Selected call");
  const step = async (key: string) => {
    const before = driver.state("call");
    await page.keyboard.press(key);
    await until(`${key} selects another call`, () => driver.state("call") !== before);
    await driver.settle();
    return driver.facets(panel);
  };
  await page.keyboard.press("/");
  await page.keyboard.type(`.${method.toLowerCase()}`);
  for (const [key, match] of [
    ["Enter", 0],
    ["Enter", 1],
    ["Enter", 2],
    ["Shift+Enter", 1],
  ] as const) {
    assert.equal(figure((await step(key)).Start), starts[match]);
  }
  const [selected, url] = [await panel.innerText(), page.url()];
  assert(selected.startsWith(method));
  await page.reload();
  await driver.settle();
  assert.deepEqual(
    [await panel.innerText(), await page.getByLabel("Search").inputValue()],
    [selected, `.${method.toLowerCase()}`],
  );

  const caller = await panel.getByRole("listitem").first().innerText();
  await step("u");
  assert((await panel.innerText()).startsWith(caller.replace(/\(.*/, "")));
  await page.goBack();
  await until("Back selects the match again", async () => (await panel.innerText()) === selected);
  assert.equal(driver.state("call"), new URLSearchParams(url).get("call"));

  await page.getByLabel("Search").fill("");
  await driver.press("Escape", "Escape", "0");
  await page.locator(".tracks").evaluate((tracks) => tracks.scrollTo(0, 0));
  await driver.settle();
  const tip = page.getByRole("tooltip");
  for (let share = 0.5; !(await tip.isVisible()); share += 0.013) {
    assert(share < 1, "no call is under the pointer");
    await page.mouse.move(...(await driver.point(share, 1)));
    await driver.settle();
  }
  await tip.getByRole("listitem").first().waitFor();
  const hovered = await driver.facets(tip);
  await page.mouse.down();
  await page.mouse.up();
  await panel.waitFor();
  assert.deepEqual(await driver.facets(panel), hovered);
  await driver.press("Escape");
}

async function methodPage(driver: Driver, file: string, method: string) {
  const { page } = driver;
  await page.getByLabel("Search").fill(`.${method}`);
  await driver.region("Methods").getByRole("button", { name: "Calls" }).click();
  await driver.region("Methods").getByRole("link").first().click();
  await page.getByLabel("Search").fill("");
  await driver.settle();
  const name = (await page.locator(".heading h2").innerText()).replace(/\(.*/, "");
  const rows = report("methods", file).filter((row) => `${row.class}.${row.name}` === name);
  const [row] = rows.sort((a, b) => b.calls - a.calls);
  assert(row);
  const sum = (numbers: number[]) => numbers.reduce((sum, number) => sum + number, 0);
  const tiles = await driver.facets(page.locator(".tiles"));
  const callers = sum((await driver.rows("Callers")).map((caller) => figure(caller.Calls)));
  const bars = await page
    .locator(".histogram li")
    .evaluateAll((bars) => bars.map((bar) => bar.getAttribute("title")?.split(" ")[0]));
  const timed = sum(bars.map(figure)) + (figure(tiles.Partial) || 0);
  assert.deepEqual([figure(tiles.Calls), callers, timed], [row.calls, row.calls, row.calls]);

  await page.getByRole("button", { name: "Show the slowest call" }).click();
  await driver.region("Selected call").waitFor();
  await driver.press("m");
  assert.equal(Number(driver.state("until")) - Number(driver.state("from")), row.wall.max_ns);
  await driver.press("Escape", "Escape", "0");
}

async function filters(driver: Driver, file: string, hidden: string) {
  const { page } = driver;
  await page.mouse.move(...(await driver.point(0.3, 3)));
  await page.mouse.down();
  await page.mouse.move(...(await driver.point(0.8, 3)), { steps: 3 });
  await page.mouse.up();
  await driver.sees("Heaviest methods in the range");
  await page.getByLabel("Hide", { exact: true }).fill("com/acme");
  await page.keyboard.press("Enter");
  await driver.sees("class names use dots, not slashes");
  await page.getByLabel("Hide", { exact: true }).fill(hidden);
  await page.keyboard.press("Enter");
  await driver.sees(`Hide ${hidden}`);
  const flags = ["--from", `${driver.state("from")}ns`, "--until", `${driver.state("until")}ns`, "--hide", hidden];
  await sameAsReport(driver, file, flags);
}

async function unfolding(driver: Driver) {
  await driver.open("Bottom up");
  const before = await driver.rows("Bottom up");
  await driver.region("Bottom up").focus();
  await driver.press("ArrowDown", "ArrowRight");
  const unfolded = await driver.rows("Bottom up");
  assert.notDeepEqual(unfolded, before);
  await driver.page.reload();
  await driver.settle();
  assert.deepEqual((await driver.rows("Bottom up")).slice(0, 2), unfolded.slice(0, 2));
}

async function flameGraph(driver: Driver) {
  const { page } = driver;
  await driver.open("Flame graph");
  assert((await driver.colours("Flame graph")) > 20);
  await page.getByRole("img", { name: "Flame graph" }).click({ position: { x: 2, y: 27 } });
  await driver.sees("Zoom out");
  await page.reload();
  await driver.sees("Zoom out");
  await page.goBack();
  await driver.sees("Click a box");

  await driver.press("?");
  await driver.sees("Zoom in and out at the pointer");
  await driver.press("Escape", "t");
  assert.equal(await page.locator("html").getAttribute("data-theme"), "dark");
}
