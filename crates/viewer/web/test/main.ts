// usage: node main.js SCENARIO ARGUMENT...

import assert from "node:assert/strict";
import { bench } from "./bench";
import { counted } from "./counted";
import { Driver } from "./driver";
import { findings } from "./findings";
import { heap } from "./heap";
import { kinds } from "./kinds";
import { handOffs, labels } from "./labels";
import { choices, live, mishaps } from "./live";
import { markup } from "./markup";
import { navigation } from "./navigation";
import { sameAsReport } from "./numbers";
import { searching } from "./searching";
import { speedscope } from "./speedscope";
import { tour } from "./tour";

async function android(driver: Driver, file: string) {
  await tour(driver, file, "main", "TypedArray.getIndex", "java.**");
  await driver.view(file, "--thread", "main", "--focus", "android.view.**");
  await driver.sees("Focus android.view.**");
  await driver.page.getByRole("button", { name: "CPU" }).click();
  await sameAsReport(driver, file, ["--thread", "main", "--focus", "android.view.**"], "cpu");
  const clocks = driver.page.getByRole("group", { name: "Clock" });
  assert.equal(await clocks.count(), 1);
  await driver.open("Findings");
  await driver.sees("Where the wall time went");
  assert.equal(await clocks.count(), 0);
}

function javac(driver: Driver, file: string) {
  return tour(driver, file, "main", "JavacParser.blockStatement", "com.sun.tools.javac.util.**");
}

type Scenario = (driver: Driver, ...words: string[]) => Promise<void>;
const scenarios: Record<string, Scenario> = {
  android,
  javac,
  counted,
  kinds,
  findings,
  labels,
  handOffs,
  heap,
  markup,
  live,
  mishaps,
  choices,
  navigation,
  searching,
  bench,
  speedscope,
};

const [name = "", ...words] = process.argv.slice(2);
Driver.run((driver) => scenarios[name]?.(driver, ...words) ?? Promise.reject(`no scenario is named ${name}`)).catch(
  (error) => {
    console.error(error);
    process.exit(1);
  },
);
