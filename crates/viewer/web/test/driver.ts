// Runs callreel and Chromium for the tests and the benchmark. crates/callreel/tests/viewing makes the traces.

import assert from "node:assert/strict";
import { type ChildProcess, execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { type Browser, chromium, type Locator, type Page } from "playwright-core";

const CALLREEL = process.env.CALLREEL ?? "callreel";
const PATIENCE_MS = 60_000;

export function callreel(...words: string[]): string {
  return execFileSync(CALLREEL, words, { encoding: "utf8", maxBuffer: 1 << 30, stdio: ["ignore", "pipe", "pipe"] });
}

export async function until(what: string, condition: () => Promise<boolean> | boolean): Promise<void> {
  const deadline = Date.now() + PATIENCE_MS;
  while (!(await condition())) {
    assert(Date.now() < deadline, `it never came true that ${what}`);
    await new Promise((resolve) => setTimeout(resolve, 20));
  }
}

export class Driver {
  server: ChildProcess | undefined;
  /** When the server printed its address. */
  printedAt = 0;
  private url = "";
  /** Errors in the page, dialogs, and requests for anything but the server. */
  readonly faults: string[] = [];

  private constructor(
    readonly browser: Browser,
    readonly page: Page,
  ) {
    page.setDefaultTimeout(PATIENCE_MS);
    page.on("pageerror", (error) => this.faults.push(String(error.stack)));
    page.on("dialog", (dialog) => this.faults.push(`a dialog: ${dialog.message()}`));
    page.on("console", (line) => line.text().includes("Content Security") && this.faults.push(line.text()));
    page.on("request", (request) => request.url().startsWith(this.url) || this.faults.push(request.url()));
  }

  /** Fails if `use` does, or if the page had a fault. */
  static async run(use: (driver: Driver) => Promise<void>): Promise<void> {
    const browser = await chromium.launch({ executablePath: process.env.CHROMIUM });
    const driver = new Driver(browser, await browser.newPage({ viewport: { width: 1400, height: 820 } }));
    try {
      await use(driver);
      assert.deepEqual(driver.faults, []);
    } catch (error) {
      const text = await driver.page.locator("body").innerText({ timeout: 2000 }).catch(String);
      console.error(driver.faults, driver.page.url(), text.slice(0, 1500));
      throw error;
    } finally {
      driver.server?.kill();
      await browser.close();
    }
  }

  /** Starts `callreel view` in place of the one before, and opens its address. */
  async view(...words: string[]): Promise<void> {
    await this.leave();
    this.server?.kill();
    const server = spawn(CALLREEL, ["view", "--no-open", ...words], { stdio: ["ignore", "pipe", "inherit"] });
    this.server = server;
    const [printed] = await Promise.race([once(server.stdout, "data"), once(server, "exit")]);
    this.printedAt = performance.now();
    assert.match(String(printed), /^http:\/\/127\.0\.0\.1:\d+\/\w+\/\n$/);
    await this.goTo(String(printed).trim());
  }

  async goTo(url: string): Promise<void> {
    await this.leave();
    this.url = url;
    await this.page.goto(url);
  }

  private async leave(): Promise<void> {
    if (this.page.url() !== "about:blank") await this.page.goto("about:blank");
  }

  /** Waits until the page shows the answers to all its questions. */
  async settle(): Promise<void> {
    await this.page.locator("main, .half, .failure").first().waitFor();
    await this.page.evaluate(
      () => new Promise((resolve) => requestAnimationFrame(() => requestAnimationFrame(resolve))),
    );
    await this.page.waitForFunction(
      () => !document.querySelector("[aria-busy=true], .stage canvas:not([data-picture=exact])"),
    );
  }

  async open(tab: string): Promise<void> {
    await this.page.getByRole("navigation").getByRole("link", { name: tab, exact: true }).click();
    await this.settle();
  }

  async press(...keys: string[]): Promise<void> {
    for (const key of keys) await this.page.keyboard.press(key);
    await this.settle();
  }

  tabs(): Promise<string[]> {
    return this.page.getByRole("navigation").getByRole("link").allInnerTexts();
  }

  region(name: string): Locator {
    return this.page.getByRole("region", { name, exact: true });
  }

  /** Waits for a call of this method to be selected. */
  async selects(method: string): Promise<void> {
    await this.region("Selected call").getByRole("heading").getByText(`${method}(`).waitFor();
    await this.settle();
  }

  /** A value in the URL. */
  state(name: string): string | null {
    return new URLSearchParams(new URL(this.page.url()).hash.slice(1)).get(name);
  }

  async sees(text: string | RegExp): Promise<void> {
    await this.page.getByText(text).first().waitFor();
  }

  /** The rows in sight, by their columns' titles. A cell gives its exact figure or whole name, if it has one. */
  rows(table: string): Promise<Record<string, string>[]> {
    return this.region(table).evaluate((region) => {
      const titles = [...region.querySelectorAll("th")].map((title) => title.textContent);
      const exact = (cell: Element) => cell.querySelector("[title]")?.getAttribute("title") ?? cell.textContent;
      const rows = [...region.querySelectorAll("tbody tr:has(td)")];
      return rows.map((row) => Object.fromEntries([...row.children].map((cell, at) => [titles[at], exact(cell)])));
    });
  }

  /** The terms and values inside an element. */
  facets(within: Locator): Promise<Record<string, string>> {
    return within.evaluate((element) =>
      Object.fromEntries(
        [...element.querySelectorAll("dt")].map((dt) => [dt.textContent, dt.nextSibling?.textContent ?? ""]),
      ),
    );
  }

  /** How many colours a canvas has. */
  colours(name: string): Promise<number> {
    return this.page.getByRole("img", { name }).evaluate((canvas: HTMLCanvasElement) => {
      const image = canvas.getContext("2d")?.getImageData(0, 0, canvas.width, canvas.height);
      return new Set(new Uint32Array(image?.data.buffer ?? new ArrayBuffer(0))).size;
    });
  }

  /** A point of the first thread's row, at a share of the width. */
  async point(share: number, row: number): Promise<[number, number]> {
    const box = await this.page.getByRole("img", { name: "Timeline" }).boundingBox();
    assert(box);
    return [box.x + box.width * share, box.y + 30 + 18 * row + 9];
  }
}

export function figure(cell: string | undefined): number {
  return Number(cell?.replace(/\D/g, "") || Number.NaN);
}
