// Traces of every kind show something sensible, and say what they lack.

import assert from "node:assert/strict";
import { type Driver, figure, until } from "./driver";

const SUMS = ["Flame graph", "Top down", "Bottom up", "Methods"];

export async function kinds(driver: Driver, sampled: string, cpuOnly: string) {
  const { page } = driver;
  const columns = async () => {
    await driver.open("Methods");
    return Object.keys((await driver.rows("Methods"))[0] ?? {});
  };
  await driver.view(sampled);
  await driver.sees("The trace is sampled");
  assert.deepEqual(await columns(), ["Self", "Total", "Method"]);

  await driver.view(cpuOnly);
  await driver.sees("own CPU time");
  await driver.settle();
  assert((await driver.colours("Timeline")) > 5);

  await driver.view("untimed.trace");
  await driver.sees("This trace has no times");
  await driver.settle();
  await page.mouse.click(...(await driver.point(0.1, 0)));
  assert.equal((await driver.facets(driver.region("Selected call"))).Length, "5 events");
  assert.deepEqual(await columns(), ["Calls", "Method"]);

  await driver.view("counted.trace");
  await driver.settle();
  assert(!(await driver.tabs()).some((tab) => tab === "Timeline" || tab === SUMS[0]));
  await driver.region("Methods").getByRole("link").first().click();
  await driver.settle();
  assert.deepEqual(await driver.rows("Callers"), [{ Calls: "4,000", Callers: "shop.Api.order()" }]);

  await driver.view("empty.trace");
  await driver.sees("This trace holds no calls");

  await driver.view("threads.trace");
  await driver.sees("The busiest 2,000 of 20,000 threads");
  await page.getByLabel("Find a thread").fill("virtual-19999");
  await driver.region("Threads").getByRole("button", { name: "virtual-19999" }).click();
  await page.getByRole("heading", { name: "virtual-19999" }).getByRole("link").click();
  await driver.open("Methods");
  assert.equal((await driver.rows("Methods"))[0]?.Total, "19,999 ns");

  await driver.view("cut.trace");
  await driver.sees("Cut short");
  await interrupted(driver);
  await allocationsAndCode(driver);
}

async function interrupted(driver: Driver) {
  const { page } = driver;
  await driver.view("shop.trace");
  const panel = driver.region("Selected call");
  assert.deepEqual(await driver.facets(panel), {
    Wall: "30.0 ms",
    CPU: "15.0 ms",
    "Blocked on a lock": "8.00 ms",
    "GC pauses": "2.00 ms",
    Start: "50.000\u2009000 ms",
    Thread: "http-1",
  });
  assert.match(await panel.innerText(), /Api\.order[\s\S]*It ended by an exception[\s\S]*Server\.run/);
  await driver.press("u");
  await driver.sees("It is partial");
  assert.match(
    await driver.region("About this trace").innerText(),
    /^(?=.*Latest part only)(?=.*Paused)(?=.*Probes removed)(?=.*Skipped code)/s,
  );
  await driver.region("About this trace").locator("summary").click();
  await driver.sees("shop.Huge.run()V: it is too long");
  await driver.region("About this trace").locator("summary").click();

  await driver.press("0");
  const [x, y] = await driver.point(0.5, 0);
  await page.mouse.move(x, y - 13);
  await until("a wait is under the pointer", () =>
    page.getByRole("tooltip").getByText("Blocked on a lock").isVisible(),
  );
  await driver.open("Methods");
  const price = (await driver.rows("Methods")).find((row) => row.Method === "shop.Line.price()");
  assert.equal(price?.Calls, "≥ 2");
  await driver.sees("~2.00 ms");
}

async function allocationsAndCode(driver: Driver) {
  await driver.open("Allocations");
  const sums = async (table: string) => (await driver.rows(table)).map((row) => [figure(row.Bytes), row.Objects]);
  assert.deepEqual(await sums("Classes"), [
    [64_000, "~10"],
    [72, "3"],
  ]);
  await driver.region("Classes").getByRole("link", { name: "Order" }).click();
  await driver.settle();
  assert.deepEqual(await sums("Sites"), [
    [48, "2"],
    [24, "1"],
  ]);
  assert((await driver.colours("Flame graph")) > 3);

  await driver.open("JIT code");
  const compiled = { Recompiled: "1", Versions: "3", Size: "15 B", Method: "shop.Line.price()" };
  assert.deepEqual(await driver.rows("Compiled methods"), [compiled]);
  await driver.sees("0x3001 mov rbp");
  await driver.region("Versions").getByRole("link").first().click();
  await driver.sees("0x1000 push rbp");
}
