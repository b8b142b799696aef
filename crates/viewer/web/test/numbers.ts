// The page's numbers against `report`'s.

import assert from "node:assert/strict";
import { callreel, type Driver, figure } from "./driver";

type Clock = "wall" | "cpu";
type Times = { inclusive_ns: number; exclusive_ns: number; max_ns: number };
export type ReportRow = { class: string; name: string; calls: number; depth?: number } & Record<Clock, Times>;

export function report(view: "methods" | "tree", file: string, flags: string[] = []): ReportRow[] {
  const top = view === "tree" ? ["--top", "3000"] : [];
  return JSON.parse(callreel("report", file, "--json", "--view", view, ...top, ...flags))[view];
}

/** Each row in sight must be one of `report`'s, and the first must be its heaviest. */
export async function sameRows(driver: Driver, table: string, expected: ReportRow[], clock: Clock): Promise<void> {
  const key = (name: string | undefined, ...figures: number[]) => [name, ...figures].join(" ");
  const keyOf = (row: ReportRow) =>
    key(`${row.class}.${row.name}`, row.calls, row[clock].inclusive_ns, row[clock].exclusive_ns);
  const shown = (await driver.rows(table))
    .map((row) => ({
      ...row,
      name: row.Method ?? row["Method, then its callers"],
      cells: [row.Calls, row.Total, row.Self],
    }))
    .filter(({ cells }) => cells[0] !== "")
    .map(({ name, cells }) => key(name?.replace(/\(.*/, ""), ...cells.map(figure)));
  const known = new Set(expected.map(keyOf));
  // `report` was asked for the heaviest paths only.
  const least = table === "Top down" ? Math.min(...expected.map((row) => row[clock].inclusive_ns)) : -1;
  const unknown = shown.filter((row) => !known.has(row) && Number(row.split(" ").at(-2)) > least);
  assert.deepEqual(unknown, []);
  assert(shown.length >= Math.min(expected.length, 5), `${table} has ${shown.length} rows`);
  const weight = (row: ReportRow) => (table === "Top down" ? row[clock].inclusive_ns : row[clock].exclusive_ns);
  const most = expected.reduce((most, row) => Math.max(most, weight(row)), 0);
  assert(
    expected.some((row) => weight(row) === most && keyOf(row) === shown[0]),
    `${table} starts with ${shown[0]}`,
  );
}

/** The table and both trees, under the filters that the page has now. */
export async function sameAsReport(driver: Driver, file: string, flags: string[], clock: Clock = "wall") {
  const [methods, tree] = [report("methods", file, flags), report("tree", file, [...flags, "--clock", clock])];
  await driver.open("Top down");
  await sameRows(driver, "Top down", tree, clock);
  await driver.open("Bottom up");
  await sameRows(driver, "Bottom up", methods, clock);
  await driver.open("Methods");
  await sameRows(driver, "Methods", methods, clock);
  assert.equal(figure(await driver.page.locator("footer").innerText()), methods.length);
}
