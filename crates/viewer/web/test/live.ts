// Recording a running JVM from the page.

import assert from "node:assert/strict";
import { callreel, type Driver, figure, until } from "./driver";
import { report } from "./numbers";

function controls(driver: Driver, pid: string) {
  const state = () => JSON.parse(callreel("ctl", pid, "status", "--json")).state;
  const click = (name: string) => driver.region("Running JVM").getByRole("button", { name }).click();
  const show = async (button: string) => {
    const before = driver.state("edition");
    await click(button);
    await until(`${button} gives a new trace`, () => driver.state("edition") !== before);
    await driver.settle();
  };
  return { state, click, show };
}

export async function live(driver: Driver, pid: string) {
  const { page } = driver;
  const { state, click, show } = controls(driver, pid);
  await driver.view("--pid", pid);
  await driver.sees("Not recording");
  const mode = page.getByLabel("Mode");
  assert.equal(await mode.inputValue(), "auto");
  assert.equal(await mode.getByRole("option").first().getAttribute("value"), "auto");
  await page.getByLabel("Include").fill("Baker");
  await click("Start");
  await driver.sees(/Recording · [1-9][\d,]* calls/);
  assert.equal(state(), "recording");

  await show("Snapshot");
  await driver.region("Heaviest methods").getByText("Baker.bake").waitFor();
  assert(!(await driver.tabs()).includes("Allocations"));
  await driver.open("Classes");
  await page.getByLabel("Find a class").fill("Baker$");
  await page.getByLabel("Trace Baker$Loaf").check();
  await driver.settle();
  await until("an allocation is recorded", async () => {
    await show("Snapshot");
    return (await driver.tabs()).includes("Allocations");
  });

  await show("Stop");
  assert.equal(state(), "idle");
  await driver.open("Allocations");
  const [classes, [site]] = [await driver.rows("Classes"), await driver.rows("Sites")];
  assert.deepEqual([classes.map((row) => row.Class), Object.values(site ?? {})[2]], [["Baker$Loaf"], "Baker.bake()"]);
  const saving = page.waitForEvent("download");
  await page.getByRole("link", { name: "Save the trace" }).click();
  const saved = JSON.parse(callreel("report", await (await saving).path(), "--view", "allocations", "--json"));
  assert.equal(saved.allocations[0].count, figure(classes[0]?.Objects));

  await page.getByLabel("Mode").selectOption("sample");
  await click("Start");
  await driver.sees("Recording · samples");
  await until("a sample is taken", async () => {
    await show("Snapshot");
    return (await driver.tabs()).includes("Timeline");
  });
  await driver.sees("The trace is sampled");
  assert((await driver.tabs()).includes("JIT code"));
  driver.server?.kill();
  await until("the JVM stops recording when the viewer ends", () => state() === "idle");
}

/** The recording ends without the page: first by `ctl stop`, then by the JVM's death. */
export async function mishaps(driver: Driver, pid: string) {
  const { page } = driver;
  const { state, click, show } = controls(driver, pid);
  const recordsCalls = () => driver.sees(/Recording · [1-9][\d,]* calls/);
  const baked = async () => {
    await driver.open("Methods");
    return figure((await driver.rows("Methods")).find((row) => row.Method === "Baker.bake()")?.Calls);
  };
  await driver.view("--pid", pid);
  await click("Start");
  await recordsCalls();
  callreel("ctl", pid, "stop");
  await driver.sees("Show the recording");
  await show("Start");
  assert((await baked()) > 0);
  assert.equal(state(), "recording");

  await recordsCalls();
  await show("Snapshot");
  const inSnapshot = await baked();
  assert(inSnapshot > 0);

  await page.route("**/api/live*", (route) => route.abort());
  await driver.sees("no longer running");
  assert.equal(await driver.region("Running JVM").count(), 0);
  await page.unrouteAll();
  await recordsCalls();
  // The ring reaches its file twice a second.
  await page.waitForTimeout(1500);

  process.kill(Number(pid), "SIGKILL");
  await show("Show the recording");
  const calls = await baked();
  assert(calls > inSnapshot, "the ring outlives the JVM");
  const saving = page.waitForEvent("download");
  await page.getByRole("link", { name: "Save the trace" }).click();
  assert.equal(report("methods", await (await saving).path()).find((row) => row.name === "bake")?.calls, calls);
}

/** What is chosen on one page shows on another, and a pattern that finds nothing says so. */
export async function choices(driver: Driver, pid: string) {
  const { page } = driver;
  const { click, show } = controls(driver, pid);
  await driver.view("--pid", pid, "--alloc", "Baker$Loaf", "--mode", "auto");
  const other = await driver.browser.newPage();
  await other.goto(page.url());
  for (const tab of [page, other]) await tab.getByLabel("Find a class").fill("Baker");
  const box = (tab: typeof page, name: string) => tab.getByLabel(`Trace ${name}`, { exact: true });
  assert.deepEqual([await box(page, "Baker$Loaf").isChecked(), await box(page, "Baker").isChecked()], [true, false]);
  await box(page, "Baker$Loaf").uncheck();
  await until("the other tab loses the tick", async () => !(await box(other, "Baker$Loaf").isChecked()));
  await box(other, "Baker").check();
  await until("the first tab gets the other's tick", () => box(page, "Baker").isChecked());
  await other.close();

  await page.getByLabel("Include").fill("Bakre Baker::baek Baker");
  await click("Start");
  await driver.sees(/Bakre matches nothing .* Near names: Baker$/);
  await driver.sees(/Baker::baek matches nothing .* Near names: Baker::bake$/);
  await driver.sees(/Recording · [1-9]/);
  await show("Stop");
  assert(!(await driver.tabs()).includes("Allocations"), "the class of --alloc was unticked");
}
