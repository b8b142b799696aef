// The tabs of requests and statements, and what a selected call carries.

import assert from "node:assert/strict";
import { resolve } from "node:path";
import { pathToFileURL } from "node:url";
import { callreel, type Driver, figure } from "./driver";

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
  await find(driver, "Shop.item", 1);
  await driver.sees("No call matches");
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
