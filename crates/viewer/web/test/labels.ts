// The tabs of requests and statements, and what a selected call carries.

import assert from "node:assert/strict";
import { resolve } from "node:path";
import { pathToFileURL } from "node:url";
import { callreel, type Driver, figure, until } from "./driver";

async function sameAsReport(driver: Driver, file: string) {
  for (const [tab, view, title, key] of [
    ["Requests", "requests", "Request", "label"],
    ["SQL", "sql", "Statement", "statement"],
  ] as const) {
    await driver.open(tab);
    const shown = (await driver.rows(`${title}s`)).map((row) => [row[title], figure(row.Count), figure(row.Total)]);
    const rows = JSON.parse(callreel("report", file, "--view", view, "--json"))[view];
    type Row = Record<typeof key, string> & { count: number; wall: { inclusive_ns: number } };
    const expected = rows.map((row: Row) => [row[key], row.count, row.wall.inclusive_ns]);
    assert.deepEqual(shown.sort(), expected.sort());
  }
}

async function find(driver: Driver, method: string, steps: number) {
  await driver.press("Escape", "0");
  await driver.page.getByRole("searchbox", { name: "Search" }).fill(method);
  for (let step = 0; step < steps; step++) await driver.press("Enter");
  await driver.page.getByRole("searchbox", { name: "Search" }).blur();
}

export async function labels(driver: Driver, file: string) {
  const { page } = driver;
  await driver.view(file);
  await sameAsReport(driver, file);

  await driver.open("Requests");
  await page.getByRole("button", { name: "GET /orders/{id}" }).click();
  await driver.region("Labels").getByText("GET /orders/{id}").waitFor();
  assert.equal(driver.state("view"), "timeline");
  await driver.sees("Label GET /orders/{id}");
  await page.getByRole("button", { name: "Remove Only" }).click();
  await find(driver, "Shop.item", 1);
  await driver.sees(/No (traced )?call matches/);
  await find(driver, "Shop.order", 3);
  await driver.region("Values").waitFor();
  assert.deepEqual(await driver.facets(driver.region("Values")), { arg0: "3", Result: '"[3, 4, 5, 6, 0, 1, 2, 3]"' });

  await page.getByRole("searchbox", { name: "Search" }).fill("");
  await page.getByRole("button", { name: "Remove Label" }).click();
  await driver.open("Requests");
  await page.getByRole("button", { name: "GET /price" }).click();
  await driver.region("Locks").getByText("rates held it, asleep in Shop.sleepSeconds").waitFor();

  callreel("convert", file, "--to", "html", "-o", "out.html");
  await driver.goTo(pathToFileURL(resolve("out.html")).href);
  await sameAsReport(driver, file);
}

export async function handOffs(driver: Driver, file: string) {
  const { page } = driver;
  await driver.view(file);
  await driver.open("Requests");
  await page.getByRole("button", { name: "GET /reports/{id}" }).click();
  await driver.sees(/Arrows show \d hand-offs/);
  await driver.settle();
  const threads = () => page.locator(".tracks h3 button").allInnerTexts();
  const own = await threads();
  assert.equal(own.filter((name) => name.startsWith("http-")).length, 1, String(own));
  assert.equal(own.filter((name) => name.startsWith("pool-")).length, 2, String(own));
  assert(own[0]?.startsWith("http-"), String(own));
  const bluePixels = await page.getByRole("img", { name: "Timeline" }).evaluate((canvas: HTMLCanvasElement) => {
    const accent = getComputedStyle(document.querySelector(".brand") ?? canvas).color;
    const top = canvas.getBoundingClientRect().top;
    // The lane under each thread's name, which would hide a line that lay any higher.
    const lanes = [...document.querySelectorAll(".tracks h3")].map(
      (name) => name.getBoundingClientRect().bottom - top + 4,
    );
    const rows = lanes.map((y) => canvas.getContext("2d")?.getImageData(0, y, canvas.width, 1).data ?? []);
    const colours = rows.flatMap((row) =>
      Array.from({ length: row.length / 4 }, (_, x) => `rgb(${[...row.slice(4 * x, 4 * x + 3)].join(", ")})`),
    );
    return colours.filter((colour) => colour === accent).length;
  });
  assert(bluePixels > 300, `the critical path has ${bluePixels} pixels`);
  const number = driver.state("request") ?? "";
  const { path } = await page.evaluate(
    async (number) => (await fetch(`api/request?edition=0&number=${number}&label=%23${number}`)).json(),
    number,
  );
  const longest = Math.max(
    ...path.slice(1).map(({ start, end }: Record<string, number>) => Number(end) - Number(start)),
  );
  assert(
    longest > 6e8 && new Set(path.map(({ track }: Record<string, number>) => track)).size >= 2,
    JSON.stringify(path),
  );

  await page.getByRole("button", { name: "Remove Only" }).click();
  await until("all the route's threads show", async () => (await threads()).length > own.length);
}
