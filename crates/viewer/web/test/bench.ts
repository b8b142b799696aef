// Measures the viewer on one trace, and prints the figures as JSON for crates/callreel/benches/view.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import type { Driver } from "./driver";

/** From the whole recording down to single calls and back, with a look to both sides at each step. */
const ZOOM_STEPS = 36;

function peakBytes(pid: number | undefined): number {
  return 1024 * Number(/VmHWM:\s*(\d+)/.exec(readFileSync(`/proc/${pid}/status`, "utf8"))?.[1]);
}

/** Of the largest of the processes that run pages, with the browser's own code. */
export async function pageBytes({ browser }: Driver): Promise<number> {
  const { processInfo } = await (await browser.newBrowserCDPSession()).send("SystemInfo.getProcessInfo");
  return Math.max(...processInfo.filter(({ type }) => type === "renderer").map(({ id }) => peakBytes(id)));
}

/** From a key to the end of the frame that has the server's picture for the new view. */
function redrawMs(driver: Driver, code: string): Promise<number> {
  return driver.page.evaluate(async (code) => {
    const started = performance.now();
    await new Promise((resolve) => {
      const observer = new PerformanceObserver(() => resolve(observer.disconnect()));
      observer.observe({ entryTypes: ["measure"] });
      for (const type of ["keydown", "keyup"]) dispatchEvent(new KeyboardEvent(type, { code }));
    });
    return performance.now() - started;
  }, code);
}

export async function bench(driver: Driver, file: string) {
  const { page } = driver;
  let started = performance.now();
  const seconds = () => (performance.now() - started) / 1000;
  await driver.view(file);
  const address = (driver.printedAt - started) / 1000;
  await page.waitForFunction(() =>
    ["[data-picture=draft], [data-picture=exact]", ".heaviest li"].every((part) => document.querySelector(part)),
  );
  const firstPicture = seconds();
  await driver.settle();
  const exactPicture = seconds();
  const isIndexed = async () => (await (await fetch("api/progress")).json()).isIndexed;
  while (!(await page.evaluate(isIndexed))) await page.waitForTimeout(50);
  const indexed = seconds();

  const redraws: number[] = [];
  const [inward, outward] = [
    ["KeyW", "KeyA", "KeyD"],
    ["KeyD", "KeyA", "KeyS"],
  ];
  for (const code of [inward, outward].flatMap((keys) => Array<string[]>(ZOOM_STEPS).fill(keys).flat())) {
    redraws.push(await redrawMs(driver, code));
  }
  assert((await driver.colours("Timeline")) > 20);
  redraws.sort((a, b) => a - b);
  const [median, p95] = [0.5, 0.95].map((share) => redraws[Math.ceil(share * redraws.length) - 1]);
  const timelineServerBytes = peakBytes(driver.server?.pid);

  started = performance.now();
  await driver.open("Flame graph");
  const flameGraph = seconds();
  await driver.open("Bottom up");
  await driver.open("Methods");
  const memory = {
    timelineServerBytes,
    serverBytes: peakBytes(driver.server?.pid),
    pageBytes: await pageBytes(driver),
  };
  console.log(JSON.stringify({ address, firstPicture, exactPicture, indexed, median, p95, flameGraph, ...memory }));
}
