// Traces of `--mode auto`: what was counted or sampled is shown, and never as if it were exact.

import assert from "node:assert/strict";
import { resolve } from "node:path";
import { pathToFileURL } from "node:url";
import { callreel, type Driver } from "./driver";
import { report, sameRows } from "./numbers";

export async function counted(driver: Driver, madeUp: string, real: string) {
  await driver.view(madeUp);
  await timeline(driver);
  await sums(driver);
  await bounds(driver, madeUp);
  await comparison(driver, madeUp);

  callreel("convert", madeUp, "--to", "html", "-o", "out.html");
  await driver.goTo(pathToFileURL(resolve("out.html")).href);
  await sums(driver);

  await driver.view(real);
  await driver.sees("were counted and are not on the timeline");
  await driver.open("Methods");
  await sameRows(driver, "Methods", report("methods", real), "wall");
  await driver.open("Bottom up");
  const rows = await lines(driver, "Bottom up");
  assert(rows.some((row) => row.includes("untraced")) && !rows.some((row) => row.includes("(not called)")), `${rows}`);
}

/** The rows of a table as one reads them, without shares and packages. */
async function lines(driver: Driver, table: string): Promise<string[]> {
  return (await driver.region(table).locator("tbody tr").allInnerTexts()).map(plain);
}

function plain(text: string): string {
  return text
    .replace(/[\d.]+%|\(\) \w\b/g, "")
    .replace(/\s+/g, " ")
    .trim();
}

async function timeline(driver: Driver) {
  await driver.sees("were counted and are not on the timeline");
  await driver.sees("4 traced calls");
  await driver.settle();
  await driver.page.mouse.click(...(await driver.point(0.3, 0)));
  const own = driver.region("Outside traced callees");
  await own.getByText("800 ms").waitFor();
  assert.deepEqual((await own.getByRole("listitem").allInnerTexts()).map(plain), [
    "~500 ms ± 100 ms Shop.price",
    "200 ms Sleeping in Shop.round",
    "~100 ms ± 44.7 ms Its own code",
  ]);
}

async function sums(driver: Driver) {
  await flameGraph(driver);
  await driver.open("Top down");
  assert.deepEqual(await lines(driver, "Top down"), [
    "1.00 s ~100 ms ± 35.4 ms 1 Shop.main",
    "~500 ms ± 100 ms ~180 ms ± 60.0 ms ≥ 1 counted Shop.price",
    "~320 ms ± 80.0 ms 0 ns counted Shop.round",
    "~320 ms ± 80.0 ms ~320 ms ± 80.0 ms untraced Jdk.divide",
    "500 ns 500 ns ≥ 1 Shop.log",
    "200 ms ~0 ns ± 10.0 ms 1 Shop.save",
    "200 ms 200 ms counted Shop.round",
  ]);
  await driver.open("Bottom up");
  const bottomUp = await lines(driver, "Bottom up");
  assert.equal(bottomUp[0], "~320 ms ± 80.0 ms ~320 ms ± 80.0 ms untraced Jdk.divide");
  assert.match(bottomUp.find((row) => row.endsWith("price")) ?? "", /≥ 1 counted/);
  assert.equal(
    bottomUp.find((row) => row.endsWith("log")),
    "500 ns 500 ns 1 Shop.log",
  );

  await driver.open("Methods");
  const methods = await driver.rows("Methods");
  assert.deepEqual(
    methods.map((row) => [row.Method, row.Calls, row.Kind !== ""]),
    [
      ["a.Shop.round()", "5,000", true],
      ["a.Shop.save()", "1", false],
      ["a.Shop.price()", "1,001", true],
      ["a.Shop.main()", "1", false],
      ["a.Shop.log()", "1", false],
    ],
  );
  await methodPages(driver);
}

async function flameGraph(driver: Driver) {
  const { page } = driver;
  await driver.open("Flame graph");
  await driver.sees("Dotted boxes come from samples");
  const graph = page.getByRole("img", { name: "Flame graph" });
  // In a stretch of a box that has no label.
  const coloursInRow = (row: number) =>
    graph.evaluate(
      (canvas: HTMLCanvasElement, y) => {
        const image = canvas.getContext("2d")?.getImageData(200, y, 12, 12);
        return new Set(new Uint32Array(image?.data.buffer ?? new ArrayBuffer(0))).size;
      },
      18 * row + 2,
    );
  for (const theme of ["light", "dark"]) {
    assert.equal(await page.locator("html").getAttribute("data-theme"), theme);
    assert.deepEqual(await Promise.all([1, 2, 3, 4].map(coloursInRow)), [1, 2, 2, 2]);
    await driver.press("t");
  }
  await graph.hover({ position: { x: 9, y: 18 * 4 + 9 } });
  const tip = page.getByRole("tooltip");
  await tip.getByText("It has no probes").waitFor();
  const wall = "~320 ms ± 80.0 ms total, ~320 ms ± 80.0 ms self";
  assert.deepEqual(await driver.facets(tip), { Width: "320 ms · 32.0%", Wall: wall });
  await page.getByRole("button", { name: "By calls" }).click();
  await driver.sees("These widths leave out the counted calls");
  await page.getByRole("button", { name: "By time" }).click();
}

async function methodPages(driver: Driver) {
  const follow = async (table: string, name: string) => {
    await driver.region(table).getByRole("link", { name }).click();
    await driver.page.getByRole("heading", { name }).waitFor();
    await driver.settle();
  };
  await follow("Methods", "Shop.price");
  await driver.sees("Only its traced calls");
  assert.deepEqual(await driver.facets(driver.page.locator(".tiles")), {
    Calls: "1,001",
    "Traced calls": "1",
    Total: "~500 ms ± 100 ms · 50.0%",
    Self: "~180 ms ± 60.8 ms · 18.0%",
    Threw: "7",
  });
  assert.deepEqual(await driver.facets(driver.region("Call times")), { "Slowest traced": "1.00 µs" });
  assert.deepEqual(await lines(driver, "Callers"), ["~500 ms ± 100 ms ≥ 1 Shop.main"]);
  assert.deepEqual(await lines(driver, "Callees"), ["~320 ms ± 80.0 ms Shop.round", "500 ns ≥ 1 Shop.log"]);

  await follow("Callees", "Shop.round");
  await driver.sees("No whole call was traced");
  assert.deepEqual(await lines(driver, "Untraced code in its self time"), ["~320 ms ± 80.0 ms Jdk.divide"]);
  await follow("Untraced code in its self time", "Jdk.divide");
  await driver.sees("It has no probes");
  assert.deepEqual(await lines(driver, "Callers"), ["~320 ms ± 80.0 ms Shop.round"]);
}

async function bounds(driver: Driver, file: string) {
  await driver.view(file, "--thread", "main");
  await driver.open("Methods");
  await driver.sees("counters do not tell threads apart");
  assert.deepEqual(
    (await driver.rows("Methods")).map((row) => [row.Calls, row["Per call"]]),
    [
      ["≥ 0", ""],
      ["1", "200 ms"],
      ["≥ 1", ""],
      ["1", "1.00 s"],
      ["1", "500 ns"],
    ],
  );
}

async function comparison(driver: Driver, file: string) {
  const { page } = driver;
  await driver.view(file, file);
  await page.getByRole("group", { name: "Part" }).getByRole("button", { name: "Flame graph" }).click();
  await driver.settle();
  await page.getByRole("img", { name: "Flame graph" }).hover({ position: { x: 9, y: 18 * 2 + 9 } });
  assert.equal((await driver.facets(page.getByRole("tooltip")))["From samples"], "the change is good to ± 141 ms");
}
