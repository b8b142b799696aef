//! `serve --debug`.

use std::fs;

use callreel_testkit::{Jdk, run};
use serde_json::{Value, json};

use crate::support::*;
use crate::till::{TILL, Till, line, sources};

/// As `name=value`, or `name:Class` for an object.
fn variables(frame: &Value) -> Vec<String> {
    let shown = |variable: &Value| match variable["value"]["valueAsString"].as_str() {
        Some(value) => format!("{}={value}", text(&variable["name"])),
        None => format!("{}:{}", text(&variable["name"]), text(&variable["value"]["class"]["name"])),
    };
    list(&frame["vars"]).iter().map(shown).collect()
}

fn place(frame: &Value) -> (&str, usize) {
    (text(&frame["function"]["name"]), number(&frame["location"]["line"]) as usize)
}

#[track_caller]
fn refusal(client: &mut Client, method: &str, params: Value) -> (i64, String) {
    let error = client.response(method, params)["error"].take();
    (error["code"].as_i64().unwrap(), text(&error["data"]["details"]).to_owned())
}

fn function(client: &mut Client, name: &str) -> Value {
    find(&client.class(TILL)["functions"], "name", name)["id"].clone()
}

fn one_thread_stops_at_a_line_and_shows_its_variables(version: u32) {
    let mut till = Till::start(version, "-g");
    let (_server, mut client) = till.debug(&[]);
    let breakpoint = client.break_at("Till.java", "LOOP");
    assert_eq!([&breakpoint["resolved"], &breakpoint["location"]["line"]], [&json!(true), &json!(line("LOOP"))]);
    assert_eq!(client.await_event("BreakpointAdded")["breakpoint"], breakpoint);
    let stopped = till.begin("front 2");
    let pause = client.await_event("PauseBreakpoint");
    assert_eq!([&pause["breakpoint"], &pause["_thread"]], [&breakpoint, &json!("clerk #1")]);
    assert_eq!(client.get("getIsolate")["pauseEvent"], pause);

    // Others pass the breakpoint meanwhile.
    till.order("back 7");
    assert!(!till.is_done(&stopped));
    let stack = client.get("getStack");
    let frames = list(&stack["frames"]);
    assert_eq!([place(&frames[0]), place(&frames[1])], [("sell", line("LOOP")), ("act", line("CALLER"))]);
    assert_eq!(
        variables(&frames[0]),
        ["this:Till", "count=2", "password=<redacted>", "price=2.5", "result=0", "item=0"]
    );
    assert_eq!((frames.last().map(place).unwrap().0, &stack["truncated"]), ("run", &json!(false)));
    assert_eq!(client.call("getStack", json!({"limit": 1}))["truncated"], true);

    let expressions = [
        "name",
        "this.name.length",
        "sales",
        "Till.BACK.drawer",
        "count > 1 and name == 'front'",
        "apiKey",
        "password.length",
    ];
    let values = expressions.map(|expression| client.evaluate(expression)["valueAsString"].take());
    assert_eq!(values, ["front", "5", "1", "1750", "true", "<redacted>", "<redacted>"]);
    let back = client.call("evaluateInFrame", json!({"frameIndex": 1, "expression": "BACK"}));
    assert_eq!(
        client.call("evaluate", json!({"targetId": back["id"], "expression": "drawer"}))["valueAsString"],
        "1750"
    );
    assert!(list(&client.get("_dumpIdZone")["objects"]).iter().any(|object| object["id"] == back["id"]));
    for (frame, expression, code, words) in [
        (0, "name.length()", 113, "it can call no method"),
        (0, "cuont", 113, "Near names: count"),
        (1, "number", 113, "not the top frame"),
        (99, "count", -32602, "invalid 'frameIndex' parameter: 99"),
    ] {
        let (found, details) =
            refusal(&mut client, "evaluateInFrame", json!({"frameIndex": frame, "expression": expression}));
        assert!(found == code && details.contains(words), "{expression}: {found} {details}");
    }
    let (code, details) = refusal(&mut client, "resume", json!({"step": "Over"}));
    assert!(code == 107 && details.contains("cannot step"));
    assert_eq!(client.await_event("PauseBreakpoint"), pause);

    client.get("resume");
    client.await_event("Resume");
    assert_eq!(variables(&client.await_event("PauseBreakpoint")["topFrame"])[4..], ["result=250", "item=1"]);
    client.call("removeBreakpoint", json!({"breakpointId": breakpoint["id"]}));
    client.await_event("BreakpointRemoved");
    client.get("resume");
    till.jvm.wait_for_stdout(&stopped);
    till.order("front 3");
    assert_eq!((refusal(&mut client, "resume", json!({})).0, till.redefinitions()), (106, 2));

    let script = &breakpoint["location"]["script"]["id"];
    let (code, details) = refusal(&mut client, "addBreakpoint", json!({"scriptId": script, "line": line("NO CODE")}));
    assert!(code == 102 && details.contains(&format!("the nearest is {}", line("NO CODE") + 1)), "{details}");
    till.finish();
}

#[test]
fn a_line_breakpoint_on_jdk_8() {
    one_thread_stops_at_a_line_and_shows_its_variables(8);
}

#[test]
fn a_line_breakpoint_on_jdk_25() {
    one_thread_stops_at_a_line_and_shows_its_variables(25);
}

/// Returns the event.
fn stop_and_go(till: &mut Till, client: &mut Client, words: &str, kind: &str) -> Value {
    let done = till.begin(words);
    let pause = client.await_event(kind);
    client.get("resume");
    till.jvm.wait_for_stdout(&done);
    pause
}

#[test]
fn entries_activations_and_classes_that_load_later() {
    for version in [8, 21] {
        let mut till = Till::start(version, "-g:source,lines");
        let (_server, mut client) = till.debug(&[]);
        let sell = function(&mut client, "sell");
        let entry = client.call("addBreakpointAtEntry", json!({"functionId": sell}));
        let frame = stop_and_go(&mut till, &mut client, "back 4", "PauseBreakpoint")["topFrame"].take();
        assert_eq!(
            (place(&frame), &variables(&frame)[..2]),
            (("sell", line("ENTRY")), &["this:Till", "arg0=4"].map(String::from)[..])
        );
        client.call("removeBreakpoint", json!({"breakpointId": entry["id"]}));

        let class = client.class(TILL)["id"].take();
        for (field, passes, stops, shown) in
            [("BACK", "front 1", "back 5", "arg0=5"), ("TRIPLE", "double 1", "triple 6", "arg0=3")]
        {
            let object = client.call("evaluate", json!({"targetId": class, "expression": field}));
            client.call("_addBreakpointAtActivation", json!({"objectId": object["id"]}));
            till.order(passes);
            let found = variables(&stop_and_go(&mut till, &mut client, stops, "PauseBreakpoint")["topFrame"]);
            assert!(found.iter().any(|variable| variable == shown), "{found:?}");
        }

        assert_eq!(client.break_at("Receipt.java", "PRINT")["resolved"], false);
        till.begin("late 9");
        assert_eq!(client.await_event("BreakpointResolved")["breakpoint"]["location"]["line"], line("PRINT"));
        assert_eq!(variables(&client.await_event("PauseBreakpoint")["topFrame"]), ["this:Receipt", "arg0=9"]);
        client.get("resume");

        let parse = client.class("java.lang.Integer");
        let (code, details) = refusal(
            &mut client,
            "addBreakpointAtEntry",
            json!({"functionId": find(&parse["functions"], "name", "parseInt")["id"]}),
        );
        assert!(code == 102 && details.contains("JDK's own"), "{details}");
        till.finish();
    }
}

#[test]
fn exceptions_stop_a_thread_in_debuggable_libraries() {
    for version in [8, 25] {
        let mut till = Till::start(version, "-g");
        let (_server, mut client) = till.debug(&[]);
        client.call("setIsolatePauseMode", json!({"exceptionPauseMode": "All"}));
        till.order("late 1");
        let done = till.begin("parse 1");
        let pause = client.await_event("PauseException");
        let stack = client.get("getStack");
        assert!(list(&stack["frames"]).iter().any(|frame| place(frame) == ("act", line("PARSE"))), "{stack}");
        let message =
            client.call("evaluate", json!({"targetId": pause["exception"]["id"], "expression": "detailMessage"}));
        assert_eq!(
            [&pause["exception"]["class"]["name"], &message["valueAsString"]],
            ["NumberFormatException", "For input string: \"x1\""]
        );
        client.get("resume");
        till.jvm.wait_for_stdout(&done);
        let pause = stop_and_go(&mut till, &mut client, "front 0", "PauseException");
        assert_eq!(
            (place(&pause["topFrame"]), &pause["exception"]["class"]["name"]),
            (("sell", line("DRAWER") + 1), &json!("ArithmeticException"))
        );

        let library = client.class(TILL)["library"]["id"].take();
        client.call("setLibraryDebuggable", json!({"libraryId": library, "isDebuggable": false}));
        assert_eq!(client.object(&library)["debuggable"], false);
        till.order("parse 2");
        client.call("setLibraryDebuggable", json!({"libraryId": library, "isDebuggable": true}));

        client.call("_setExceptionPauseInfo", json!({"exceptions": "unhandled"}));
        assert_eq!(client.get("getIsolate")["exceptionPauseMode"], "Unhandled");
        till.order("parse 3");
        let handled = format!("handled {}", till.begin("nonsense 1"));
        assert_eq!(client.await_event("PauseException")["exception"]["class"]["name"], "IllegalArgumentException");
        assert!(!till.is_done(&handled));
        client.get("resume");
        till.jvm.wait_for_stdout(&handled);
        till.finish();
    }
}

#[test]
fn a_thread_goes_on_when_its_client_leaves_when_serve_is_killed_and_at_the_limit() {
    let mut till = Till::start(17, "-g");
    let stop = |till: &mut Till, client: &mut Client| {
        client.break_at("Till.java", "DRAWER");
        let done = till.begin("front 1");
        client.await_event("PauseBreakpoint");
        done
    };
    let (server, mut client) = till.debug(&[]);
    let mut bystander = server.connect();
    let done = stop(&mut till, &mut client);
    drop(client);
    till.jvm.wait_for_stdout(&done);
    assert_eq!((till.redefinitions(), &bystander.get("getIsolate")["breakpoints"]), (2, &json!([])));

    bystander.call("streamListen", json!({"streamId": "Debug"}));
    let done = stop(&mut till, &mut bystander);
    server.stop();
    till.jvm.wait_for_stdout(&done);
    wait_until(|| till.redefinitions() >= 4);
    till.order("front 1");

    wait_until(|| run(callreel().args(["ctl", &till.pid(), "status", "--json"])).stdout.contains("idle"));
    let (server, mut client) = till.debug(&[]);
    let done = stop(&mut till, &mut client);
    let breakpoint = client.get("getIsolate")["breakpoints"][0]["id"].clone();
    client.call("removeBreakpoint", json!({"breakpointId": breakpoint}));
    drop(client);
    till.jvm.wait_for_stdout(&done);
    server.stop();

    wait_until(|| run(callreel().args(["ctl", &till.pid(), "status", "--json"])).stdout.contains("idle"));
    let (server, mut client) = till.debug(&["--pause-limit", "700ms"]);
    let done = stop(&mut till, &mut client);
    client.await_event("Resume");
    till.jvm.wait_for_stdout(&done);
    assert!(server.stop().contains("A stopped thread went on after 700ms"));
    till.finish();
}

#[test]
fn a_stop_is_a_wait_of_its_own_kind() {
    for (mode, view, name) in [("sample", "threads", "clerk #1"), ("auto", "methods", "sell")] {
        let mut till = Till::start(21, "-g");
        let (_server, mut client) = till.debug(&["--mode", mode, "--pause-limit", "600ms"]);
        client.break_at("Till.java", "DRAWER");
        till.order("front 1");
        let file = till.folder.path().join("a.trace");
        run(callreel().args(["ctl", &till.pid(), "snapshot", "-o"]).arg(&file)).success();
        let report: Value = serde_json::from_str(
            &run(callreel().arg("report").arg(&file).args(["--json", "--view", view])).success().stdout,
        )
        .unwrap();
        let waits = &find(&report[view], "name", name)["waits"];
        assert!(number(&waits["breakpoint"]) >= 550 * MS, "{mode}: {waits}");
    }
}

#[test]
fn sources_come_from_folders_and_jars_and_lines_are_real() {
    let till = Till::start(21, "-g");
    let text_of_till = fs::read_to_string(sources().join("Till.java")).unwrap();
    fs::write(till.folder.path().join("Till.java"), format!("\u{feff}{}", text_of_till.replace('\n', "\r\n"))).unwrap();
    run(Jdk::new(21).command("jar").args(["cf", "sources.jar", "Till.java"]).current_dir(&till.folder)).success();
    let jar = till.folder.path().join("sources.jar");
    let server = Server::start(&["--pid", &till.pid(), "--sources", jar.to_str().unwrap()]);
    let mut client = server.connect();
    let sell = function(&mut client, "sell");
    let location = client.object(&sell)["location"].take();
    assert_eq!(
        [&client.object(&location["script"]["id"])["source"], &location["line"]],
        [&json!(text_of_till), &json!(line("ENTRY"))]
    );
    let report = client
        .call("getSourceReport", json!({"scriptId": location["script"]["id"], "reports": ["PossibleBreakpoints"]}));
    let lines: Vec<_> = list(&report["ranges"]).iter().flat_map(|range| list(&range["possibleBreakpoints"])).collect();
    assert!(lines.contains(&&json!(line("FINALLY"))) && !lines.contains(&&json!(line("NO CODE"))));

    let methods = "addBreakpoint addBreakpointAtEntry _addBreakpointAtActivation removeBreakpoint resume setIsolatePauseMode \
                   _setExceptionPauseInfo setLibraryDebuggable getStack evaluate evaluateInFrame";
    for method in methods.split(' ') {
        let (code, details) = refusal(&mut client, method, json!({}));
        assert!(code == 100 && details.contains("--debug"), "{method}");
    }
    let empty = tempfile::tempdir().unwrap();
    let refused = run(callreel().args(["serve", "--pid", &till.pid(), "--sources"]).arg(empty.path())).exits_with(2);
    assert!(refused.stderr.contains("it has no sources"), "{}", refused.stderr);
}
