//! Our replies beside those of a real Dart VM, and behind Dart's own service.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::mem::discriminant;
use std::path::Path;
use std::process::Command;

use callreel_model::Clocks;
use callreel_testkit::{Running, run, tool};
use serde_json::{Value, json};

use crate::support::*;
use crate::till::{self, Till};

const PROGRAM: &str = "
import 'dart:async';
class Order { int total(int n) => n < 2 ? n : total(n - 1) + total(n - 2); }
final kept = <Order>[];
void main() {
  Order().total(32);
  print('ready');
  Timer.periodic(Duration(milliseconds: 5), (_) => kept.add(Order()));
}";

const TILL_IN_DART: &str = "
import 'dart:async';
class Till {
  final name = 'front';
  var drawer = 0;
  void sell(int count) {
    drawer += count;
  }
}
final front = Till();
void main() {
  front.sell(1);
  print('ready');
  Timer.periodic(Duration(milliseconds: 50), (_) => front.sell(1));
}";

/// Public keys of Dart's that have no counterpart in a trace, and that its protocol lets a server leave out.
const LEFT_OUT: &str = "class size location identityHashCode isolate_group isolateGroup signature isSealed isMixinClass \
                        isBaseClass typeParameters vmName avgCollectionPeriodMillis nativeEntryTag runtimeEntryTag \
                        truncated dateLastServiceGC";

/// With a home of its own, in which it reports to nobody.
pub fn dart(home: &Path) -> Command {
    let command = || {
        let mut dart = Command::new(tool("dart/bin/dart"));
        dart.env("HOME", home).env_remove("XDG_CONFIG_HOME").current_dir(home);
        dart
    };
    run(command().arg("--disable-analytics")).success();
    command()
}

/// The first URL after `words`.
pub fn url_after<'a>(words: &str, output: &'a str) -> &'a str {
    let rest = &output[output.find(words).unwrap_or_else(|| panic!("{output}"))..];
    rest[rest.find("http://").unwrap()..].split_whitespace().next().unwrap().trim_end_matches('.')
}

/// By `Type.key`, a value that is not null if there is one. An object without a type goes by the key that holds it.
fn shapes(value: &Value, holder: &str, found: &mut BTreeMap<String, Value>) {
    for item in value.as_array().into_iter().flatten() {
        shapes(item, holder, found);
    }
    let kind = value["type"].as_str().unwrap_or(holder);
    // A running isolate has a top frame only if the request happens to interrupt Dart code.
    let is_compared = |key: &str| !key.starts_with('_') && key != "topFrame";
    for (key, item) in value.as_object().into_iter().flatten().filter(|(key, _)| is_compared(key)) {
        let known = found.entry(format!("{kind}.{key}")).or_default();
        if known.is_null() {
            *known = item.clone();
        }
        shapes(item, key, found);
    }
}

/// Dart's VM refuses an isolate's id where it expects none.
fn ask_vm(client: &mut Client, method: &str) -> Value {
    client.exchange(&json!({"id": 1, "method": method}).to_string())["result"].take()
}

fn shapes_of_replies(client: &mut Client) -> BTreeMap<String, Value> {
    let listed = find(&client.get("getClassList")["classes"], "name", "Order").clone();
    client.call("setTraceClassAllocation", json!({"classId": listed["id"], "enable": true}));
    wait_until(|| client.call("getAllocationTraces", json!({"classId": listed["id"]}))["sampleCount"] != 0);
    let class = client.object(&listed["id"]);
    let totals = list(&class["functions"]).iter().rfind(|function| function["name"] == "total");
    let function = client.object(&totals.unwrap()["id"]);
    let script = &function["location"]["script"]["id"];
    let mut replies = [&function["code"]["id"], &class["library"]["id"], script].map(|id| client.object(id)).to_vec();
    let params = json!({"classId": class["id"], "scriptId": script, "reports": ["Coverage", "_CallSites"], "uris": []});
    let of_isolate = "getIsolate getMemoryUsage getClassList getScripts getCpuSamples getAllocationTraces \
                      getAllocationProfile getSourceReport lookupPackageUris";
    replies.extend(of_isolate.split(' ').map(|method| client.call(method, params.clone())));
    let of_vm = "getVersion getSupportedProtocols getVM getFlagList getVMTimelineMicros getVMTimelineFlags \
                 getPerfettoVMTimeline";
    replies.extend(of_vm.split(' ').map(|method| ask_vm(client, method)));
    let mut found = BTreeMap::new();
    shapes(&json!([class, function, replies]), "", &mut found);
    found
}

/// Returns how many keys were compared.
#[track_caller]
fn compare(ours: &BTreeMap<String, Value>, theirs: &BTreeMap<String, Value>) -> usize {
    let our_types: BTreeSet<_> = ours.keys().map(|path| path.split_once('.').unwrap().0).collect();
    let mut faults = Vec::new();
    let mut compared = 0;
    for (path, value) in theirs.iter().filter(|(path, _)| our_types.contains(path.split_once('.').unwrap().0)) {
        match ours.get(path) {
            None if LEFT_OUT.split(' ').any(|key| path.ends_with(&format!(".{key}"))) => {}
            Some(Value::Null) => {}
            Some(our) if discriminant(our) == discriminant(value) => compared += 1,
            our => faults.push(format!("{path}: {our:?} and {value}")),
        }
    }
    assert_eq!(faults, [""; 0]);
    compared
}

fn start_dart(folder: &Path, program: &str) -> (Running, Client) {
    fs::write(folder.join("main.dart"), program).unwrap();
    let mut vm = Running::start(dart(folder).args(["--observe=0", "--no-dds", "main.dart"]), PATIENCE);
    let mut client = Client::connect(url_after("listening on", &vm.wait_for_stdout("ready")));
    client.isolate = ask_vm(&mut client, "getVM")["isolates"][0]["id"].take();
    (vm, client)
}

/// The shapes of the replies at a breakpoint in `sell`, and the codes of some errors. `sell` makes the program call that.
fn debugging(client: &mut Client, line: usize, sell: impl FnOnce()) -> (BTreeMap<String, Value>, Vec<Value>) {
    let listed = find(&client.get("getClassList")["classes"], "name", "Till")["id"].clone();
    let function = find(&client.object(&listed)["functions"], "name", "sell")["id"].clone();
    let script = client.object(&function)["location"]["script"]["id"].take();
    let mut codes = vec![
        client.response("resume", json!({})),
        client.response("addBreakpoint", json!({"scriptId": script, "line": 9999})),
    ];
    let breakpoint = client.call("addBreakpoint", json!({"scriptId": script, "line": line}));
    sell();
    let pause = client.await_event("PauseBreakpoint");
    let this = client.evaluate("this");
    let target = json!({"objectId": listed, "targetId": this["id"], "limit": 9});
    let of_objects = "getStack getInstances getRetainingPath getInboundReferences _getRetainedSize".split(' ');
    let mut replies: Vec<_> = of_objects.map(|method| client.call(method, target.clone())).collect();
    replies.extend([client.object(&this["id"]), client.evaluate("name"), client.evaluate("count")]);
    // Dart finds a bad frame index inside its compiler, and so reports it as that compiler's error. It is not compared.
    codes.push(client.response("evaluateInFrame", json!({"frameIndex": 0, "expression": "count +"})));
    codes.push(client.response("removeBreakpoint", json!({"breakpointId": "breakpoints/999"})));
    replies.push(client.call("removeBreakpoint", json!({"breakpointId": breakpoint["id"]})));
    replies.extend([client.await_event("BreakpointRemoved"), client.get("resume"), client.await_event("Resume")]);
    let mut found = BTreeMap::new();
    shapes(&json!([breakpoint, pause, replies]), "", &mut found);
    (found, codes.iter().map(|response| response["error"]["code"].clone()).collect())
}

#[test]
fn the_debuggers_replies_and_errors_are_those_of_a_real_vm() {
    let mut till = Till::start(21, "-g");
    let (server, mut client) = till.debug(&[]);
    let (ours, our_codes) = debugging(&mut client, till::line("DRAWER"), || drop(till.begin("front 1")));
    let (_vm, mut real) = start_dart(server.folder.path(), TILL_IN_DART);
    real.call("streamListen", json!({"streamId": "Debug"}));
    let (mut theirs, their_codes) = debugging(&mut real, 7, || ());
    assert_eq!(our_codes, their_codes);
    // Dart's heap has closures, types and lists on the way to the till, where the JVM's has a static field.
    let is_of_other_objects = |path: &str| {
        ["@Instance.closure", "@Instance.parameterizedClass", "references.parent"].iter().any(|it| path.starts_with(it))
    };
    theirs.retain(|path, _| !is_of_other_objects(path));
    assert!(compare(&ours, &theirs) > 80);
}

#[test]
fn our_objects_have_the_keys_and_types_of_a_real_vms() {
    let server = Server::of(&mut shop(Clocks::Wall), &[]);
    let (_vm, mut real) = start_dart(server.folder.path(), PROGRAM);
    let ours = shapes_of_replies(&mut server.connect());
    let theirs = shapes_of_replies(&mut real);

    assert!(compare(&ours, &theirs) > 150);

    for (method, params) in [
        ("getObject", json!({})),
        ("getObject", json!({"objectId": "classes/999999"})),
        ("getObject", json!({"objectId": "code/1-2"})),
        ("getCpuSamples", json!({"timeOriginMicros": "x"})),
    ] {
        let [ours, theirs] = [&mut server.connect(), &mut real].map(|client| {
            let error = client.response(method, params.clone())["error"].take();
            json!([error["code"], error["message"], error["data"]["details"]])
        });
        assert_eq!(ours, theirs);
    }
}

#[test]
fn darts_own_service_works_in_front_of_ours() {
    let server = Server::of(&mut shop(Clocks::Wall), &[]);
    let mut command = dart(server.folder.path());
    command.args(["devtools", "--no-launch-browser", "--host", "127.0.0.1", "--port", "0", &server.url]);
    let mut devtools = Running::start(&mut command, PATIENCE);
    let mut client = Client::connect(url_after("(DDS)", &devtools.wait_for_stdout("Serving DevTools")));
    assert_eq!(client.get("getDartDevelopmentServiceVersion")["major"], 2);
    assert_eq!(client.get("getCpuSamples")["sampleCount"], 14_000);
    let url = server.url.clone();
    let advice = server.stop();
    assert!(advice.contains("Run `dart devtools`") && !advice.contains(&url), "{advice}");
}
