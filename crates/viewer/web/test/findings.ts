// The page says what `explain` and `diff` say.

import assert from "node:assert/strict";
import { callreel, type Driver, figure } from "./driver";

type Said = { message: string };

export async function findings(driver: Driver) {
  const { page } = driver;
  const json = (...words: string[]) => JSON.parse(callreel(...words, "--json"));
  const sameSentences = async (expected: Said[], first: RegExp) => {
    const shown = await page.locator(".findings > li > p:first-child").allInnerTexts();
    assert.deepEqual(
      shown,
      expected.map(({ message }) => message),
    );
    assert.match(shown[0] ?? "", first);
  };
  const part = async (name: string) => {
    await page.getByRole("group", { name: "Part" }).getByRole("button", { name }).click();
    await driver.settle();
  };
  await driver.view("good.trace", "bad.trace");
  await driver.settle();
  const diff = json("diff", "good.trace", "bad.trace");
  await sameSentences(diff.causes, /Api\.order.*Db\.query/);
  await part("Methods");
  const changed = (await driver.rows("Changed methods")).map((row) => [
    figure(row["Old calls"]),
    figure(row["New calls"]),
  ]);
  const expected = diff.methods.map((row: Record<string, number>) => [row.old_calls, row.new_calls]);
  assert.deepEqual(changed.sort(), expected.sort());
  await part("Allocations");
  assert.equal((await driver.rows("Changed allocations"))[0]?.["New objects"], "1,000");
  await part("Flame graph");
  await page.getByRole("img", { name: "Flame graph" }).hover({ position: { x: 9, y: 63 } });
  assert.deepEqual(await driver.facets(page.getByRole("tooltip")), { Old: "20.0 ms", New: "1.00 s" });

  await driver.open("Findings");
  await sameSentences(json("explain", "bad.trace").findings, /query/);
  await driver.open("Methods");
  await page.getByRole("link", { name: "Api.order" }).click();
  await page.getByRole("button", { name: "Why was it slow?" }).click();
  await driver.settle();
  const slowest = json("explain", "bad.trace", "--slowest", "shop.Api::order");
  const sentences = [slowest, ...slowest.reasons].map(({ message }: Said) => message);
  assert.deepEqual(await driver.region("Why it was slow").locator("p").allInnerTexts(), sentences);
}
