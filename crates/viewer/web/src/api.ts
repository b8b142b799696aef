// Asks the server. A standalone page carries some of the answers inside it.

import type { Answers } from "./answers";
import type { Command } from "./types";

type Value = string | number | boolean;
export type Question = { readonly [name: string]: Value | readonly Value[] | null | undefined };

const packed: [key: string, answer: string][] | null = JSON.parse(
  document.getElementById("answers")?.textContent ?? "null",
);
const embedded = packed && new Map(packed);
const unpacked = new Map<string, Promise<unknown>>();
export const isStandalone = embedded !== null;

export function canAsk(name: keyof Answers): boolean {
  return embedded?.has(name) ?? true;
}

/** It is JSON, in gzip, in base64. */
function unpack(text: string): Promise<unknown> {
  const bytes = Uint8Array.from(atob(text), (letter) => letter.charCodeAt(0));
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).json();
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
  // The file's methods have their spreads.
  const words = [name, question.weight ?? question.clock ?? question.item ?? [], question.bottomUp ?? []];
  const key = name === "spreads" ? "methods" : words.flat().join(" ");
  const text = embedded.get(key);
  if (text === undefined) throw new Error("This file does not hold that view. Open the trace with callreel view.");
  if (!unpacked.has(key)) unpacked.set(key, unpack(text));
  return unpacked.get(key) as Promise<Answers[Name]>;
}

export async function command<Name extends Command>(name: Name, question: Question = {}): Promise<Answers[Name]> {
  return (await request(name, question, "POST")).json();
}

export async function askPicture(question: Question): Promise<Float64Array> {
  return new Float64Array(await (await request("picture", question)).arrayBuffer());
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}
