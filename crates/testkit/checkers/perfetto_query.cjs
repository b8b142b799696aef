// Runs SQL in the trace processor of Perfetto's web page, and prints each text cell of the result on a line.
// usage: node perfetto_query.cjs FOLDER_OF_THE_PAGE TRACE SQL

const fs = require("node:fs");
const path = require("node:path");

const [folder, traceFile, sql] = process.argv.slice(2);

// From Perfetto's trace_processor.proto: each method's number, and its fields for arguments and results.
const APPEND = { method: 1, argument: 101, result: 201 };
const FINALIZE = { method: 2, result: 212 };
const QUERY = { method: 3, argument: 103, result: 203 };
const CHUNK_BYTES = 1 << 24;

function varint(number) {
  const bytes = [];
  let rest = number;
  for (; rest > 127; rest >>>= 7) bytes.push((rest & 127) | 128);
  return Buffer.from([...bytes, rest]);
}

function numberField(field, number) {
  return Buffer.concat([varint(field << 3), varint(number)]);
}

function bytesField(field, bytes) {
  return Buffer.concat([varint((field << 3) | 2), varint(bytes.length), bytes]);
}

/** The values of each field of a message, by its number. */
function fieldsOf(message) {
  const fields = {};
  let at = 0;
  const readVarint = () => {
    let number = 0;
    for (let scale = 1; ; scale *= 128) {
      const byte = message[at++];
      number += (byte & 127) * scale;
      if (!(byte & 128)) return number;
    }
  };
  while (at < message.length) {
    const tag = readVarint();
    const number = readVarint();
    const isBytes = (tag & 7) === 2;
    fields[tag >> 3] ??= [];
    fields[tag >> 3].push(isBytes ? message.subarray(at, at + number) : number);
    if (isBytes) at += number;
  }
  return fields;
}

/** The engine fetches its WebAssembly through this. */
class FileRequest {
  open(_method, url) {
    this.url = url;
  }
  send() {
    this.response = new Uint8Array(fs.readFileSync(path.join(folder, path.basename(this.url)))).buffer;
  }
}

/** Gives the engine as much of a web worker as it needs. */
function startWorker() {
  const ofNode = { console, WebAssembly, Uint8Array, TextDecoder, TextEncoder, performance, URL, crypto };
  const ofWorker = { location: { href: "file:///" }, WorkerGlobalScope: class {}, importScripts() {} };
  const worker = { ...ofNode, ...ofWorker, setTimeout, clearTimeout, XMLHttpRequest: FileRequest };
  const source = fs.readFileSync(path.join(folder, "engine_bundle.js"), "utf8");
  const run = new Function("self", "process", "WorkerGlobalScope", "XMLHttpRequest", source);
  run(worker, undefined, worker.WorkerGlobalScope, FileRequest);
  return worker;
}

/** Returns a function that calls one of the engine's methods, and gives the fields of each result. */
function connect(worker) {
  const received = [];
  const port = { postMessage: (bytes) => received.push(Buffer.from(bytes)) };
  worker.onmessage({ data: port });
  let sequence = 0;
  return ({ method, argument, result }, bytes) => {
    const parts = [numberField(1, sequence++), numberField(2, method), ...(bytes ? [bytesField(argument, bytes)] : [])];
    port.onmessage({ data: new Uint8Array(bytesField(1, Buffer.concat(parts))) });
    const replies = fieldsOf(Buffer.concat(received.splice(0)))[1];
    return replies.flatMap((reply) => fieldsOf(reply)[result] ?? []).map(fieldsOf);
  };
}

function failOn(errors) {
  if (errors?.[0].length) throw new Error(errors[0].toString());
}

function query(worker) {
  const call = connect(worker);
  const trace = fs.readFileSync(traceFile);
  for (let at = 0; at < trace.length; at += CHUNK_BYTES) {
    for (const result of call(APPEND, trace.subarray(at, at + CHUNK_BYTES))) failOn(result[2]);
  }
  for (const result of call(FINALIZE)) failOn(result[1]);
  for (const result of call(QUERY, bytesField(1, Buffer.from(sql)))) {
    failOn(result[2]);
    const texts = (result[3] ?? []).flatMap((batch) => fieldsOf(batch)[5] ?? []);
    for (const cells of texts) console.log(cells.toString().replace(/\0$/, "").replaceAll("\0", "\n"));
  }
}

setTimeout(query, 0, startWorker());
