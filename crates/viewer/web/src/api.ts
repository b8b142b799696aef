// Asks the server. A standalone page carries some of the answers inside it.

import type { Answers, Commands } from "./answers";

type Value = string | number | boolean;
export type Question = { readonly [name: string]: Value | readonly Value[] | null | undefined };

const embedded: Record<string, unknown> | null = JSON.parse(document.getElementById("answers")?.textContent ?? "null");
export const isStandalone = embedded !== null;

export function canAsk(name: keyof Answers): boolean {
  return embedded === null || name in embedded;
}

export function queryOf(question: Question): string {
  const pairs = Object.entries(question).flatMap(([name, value]) =>
    [value ?? []].flat().map((item) => [name, String(item)]),
  );
  return new URLSearchParams(pairs).toString();
}

/** Counts a running JVM's snapshots. The server refuses questions about one that has been replaced. */
let edition = 0;

export function setEdition(shown: number): void {
  edition = shown;
}

async function request(name: string, question: Question, method = "GET"): Promise<Response> {
  const response = await fetch(`api/${name}?${queryOf({ ...question, edition })}`, { method }).catch(() => {
    throw new Error("callreel view is no longer running. Start it again, and open the address that it prints.");
  });
  if (!response.ok) throw new Error((await response.text()).trim());
  return response;
}

export async function ask<Name extends keyof Answers>(name: Name, question: Question = {}): Promise<Answers[Name]> {
  if (embedded === null) return (await request(name, question)).json();
  const key = [name, question.weight ?? question.clock ?? question.item ?? [], question.bottomUp ?? []].flat();
  const answer = embedded[key.join(" ")];
  if (answer === undefined) throw new Error("This file does not hold that view. Open the trace with callreel view.");
  return answer as Answers[Name];
}

export async function command<Name extends keyof Commands>(
  name: Name,
  question: Question = {},
): Promise<Commands[Name]> {
  return (await request(name, question, "POST")).json();
}

export async function askPicture(question: Question): Promise<Float64Array> {
  return new Float64Array(await (await request("picture", question)).arrayBuffer());
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}
