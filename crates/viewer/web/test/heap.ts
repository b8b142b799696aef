// The page for heap dumps. The later one has 3,000 more items in a list, and a larger map that did not grow.

import assert from "node:assert/strict";
import { callreel, type Driver, figure } from "./driver";

const ITEM = "com.acme.Leaky$Item";

export async function heap(driver: Driver, old: string, file: string) {
  const { page } = driver;
  await driver.view(file);
  await driver.settle();
  assert.deepEqual(await driver.tabs(), ["Holders", "Classes", "Flame graph"]);
  assert.match(await driver.region("What holds the most").getByRole("listitem").first().innerText(), /Leaky\.CACHE/);

  await driver.open("Classes");
  const shown = (await driver.rows("Classes")).slice(0, 3);
  const expected = JSON.parse(callreel("heap", file, "--json", "--top", "3")).classes;
  assert.deepEqual(
    shown.map((row) => ({
      class: row.Class,
      count: figure(row.Objects),
      bytes: figure(row.Bytes),
      retained_bytes: figure(row.Retained),
    })),
    expected,
  );
  await page.getByRole("searchbox").fill("leaky$desk");
  await driver.region("Classes").getByRole("link").click();
  await driver.region("Instances").getByRole("link").click();
  await driver.region("Fields").waitFor();
  const fields = Object.fromEntries((await driver.rows("Fields")).map((row) => [row.Fields, row.Value]));
  assert.deepEqual([fields.owner, fields.password], ['"Zoë €"', "(redacted)"]);
  await driver.region("Fields").getByRole("link", { name: "ArrayList" }).click();
  await driver
    .region("Fields")
    .getByRole("link", { name: /^Object\[\d+]/ })
    .click();
  await page.getByLabel("From index").fill("2500");
  await page.keyboard.press("Enter");
  await driver.region("Elements").getByRole("row", { name: "[2501]" }).getByRole("link").click();
  await driver.region("Fields").waitFor();
  await page.reload();
  await driver.region("Path from a root").waitFor();
  const path = (await driver.rows("Path from a root")).map((row) => row["Path from a root"]);
  assert.deepEqual(path.slice(1), [
    "com.acme.Leaky.DESK",
    "com.acme.Leaky$Desk.open",
    "java.util.ArrayList.elementData",
    "[2501]",
  ]);
  await page.screenshot({ path: "object.png" });

  await driver.press("Escape", "3");
  await page.getByRole("searchbox").fill("");
  await page.getByRole("img", { name: "Flame graph" }).click({ position: { x: 40, y: 4 * 18 + 9 } });
  await driver.region("Object").getByText("java.util.HashMap$Node").waitFor();
  assert((await driver.colours("Flame graph")) > 5);
  await page.screenshot({ path: "flame.png" });

  await driver.view(old, file);
  const first = driver.region("What grew the most").getByRole("listitem").first();
  assert.match(await first.innerText(), /^\+2\.9\d MiB.*3,000 objects of com.acme.Leaky\$Item.*Desk\.open$/s);
  await page.screenshot({ path: "changes.png" });
  await driver.open("Classes");
  assert.equal((await driver.rows("Classes")).find((row) => row.Class === ITEM)?.["More objects"], "+3,000");
}
