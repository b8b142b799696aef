// The benchmark's peer: how long speedscope takes to open a file, or how it fails.

import { pathToFileURL } from "node:url";
import { pageBytes } from "./bench";
import type { Driver } from "./driver";

export async function speedscope(driver: Driver, app: string, file: string) {
  const { page } = driver;
  await driver.goTo(pathToFileURL(app).href);
  const failure = new Promise<string>((resolve) => {
    page.on("crash", () => resolve("its page crashed"));
    page.on("dialog", (dialog) => dialog.dismiss().then(() => resolve(`it said: ${dialog.message()}`)));
    page
      .getByText("Something went wrong")
      .waitFor({ timeout: 0 })
      .then(() => resolve("it said that something went wrong"), String);
  });
  const started = performance.now();
  await page.locator("input[type=file]").first().setInputFiles(file);
  const opened = page.getByText("Time Order").waitFor();
  const problem = await Promise.race([
    failure,
    opened.then(
      () => null,
      () => "it had not opened the file",
    ),
  ]);
  const seconds = (performance.now() - started) / 1000;
  console.log(JSON.stringify({ problem, seconds, pageBytes: await pageBytes(driver).catch(() => null) }));
  // Its faults are not ours.
  driver.faults.length = 0;
}
