//! The envelope, the guard, events, and every way to ask wrongly.

use callreel_model::Clocks;
use callreel_testkit::run;
use serde_json::{Value, json};
use tungstenite::Message;

use crate::support::*;

#[test]
fn bad_parameters_get_the_protocols_errors() {
    let server = Server::of(&mut shop(Clocks::Wall), &[]);
    let mut client = server.connect();
    let order = text(&client.class("com.acme.Order")["id"]).to_owned();
    let mut refused = |method: &str, params: Value, details: String| {
        let error = &client.response(method, params)["error"];
        assert_eq!((&error["code"], text(&error["data"]["details"])), (&json!(-32602), details.as_str()));
    };
    for (method, params, missing) in [
        ("getIsolate", json!({"isolateId": null}), "isolateId"),
        ("getObject", json!({}), "objectId"),
        ("setTraceClassAllocation", json!({"classId": order}), "enable"),
        ("_getCpuProfile", json!({}), "tags"),
        ("_getAllocationSamples", json!({"tags": "None"}), "classId"),
    ] {
        refused(method, params, format!("{method} expects the '{missing}' parameter"));
    }
    let of_order =
        ["functions/5", "functions/-1", "functions/+0", "functions/0/0", "fields/0", "closures/0", "x/0", ""];
    let others = ["", "bogus", "classes/0", "classes/999", "classes/x", "code/1-2", "code/7002", "libraries/9"];
    let ids = of_order.map(|rest| format!("{order}/{rest}")).into_iter().chain(others.map(String::from));
    for id in ids.chain([format!("classes/{}", "9".repeat(30))]) {
        refused("getObject", json!({"objectId": id}), format!("getObject: invalid 'objectId' parameter: {id}"));
    }
    for (method, name, value) in [
        ("getIsolate", "isolateId", "bogus"),
        ("setTraceClassAllocation", "classId", "classes/999"),
        ("_setTraceClassAllocation", "enable", "maybe"),
        ("getAllocationTraces", "classId", "libraries/0"),
        ("getCpuSamples", "timeOriginMicros", "x"),
        ("_getCpuProfile", "tags", "Some"),
        ("getSourceReport", "reports", "[Nope]"),
        ("_getCoverage", "targetId", "code/7000"),
        ("_getAllocationProfile", "gc", "half"),
        ("streamListen", "streamId", "Nope"),
    ] {
        let mut params = json!({"classId": order, "enable": true});
        params[name] = value.into();
        refused(method, params, format!("{method}: invalid '{name}' parameter: {value}"));
    }

    for method in ["nope", "pause"] {
        assert_eq!(client.response(method, json!({}))["error"]["code"], -32601, "{method}");
    }
    assert_eq!(client.call("evaluate", json!({"expression": "Platform.isAndroid"}))["valueAsString"], "false");
    assert_eq!(client.call("getCpuSamples", json!({"isolateId": "isolates/2"}))["kind"], "Collected");
    assert_eq!(client.object(&json!("objects/99/0"))["kind"], "Expired");
    assert_eq!(client.response("requestHeapSnapshot", json!({}))["error"]["code"], 100);
    assert_eq!(client.get("_respondWithMalformedObject")["type"], Value::Null);
    let (status, malformed) = server
        .http("GET /TOKEN/_respondWithMalformedJson", &format!("Host: {}", server.url.split('/').nth(2).unwrap()));
    assert!(status == 200 && malformed.contains("result") && serde_json::from_str::<Value>(&malformed).is_err());
    let farthest = json!({"timeOriginMicros": i64::MAX, "timeExtentMicros": i64::MAX});
    assert_eq!(client.call("getCpuSamples", farthest)["sampleCount"], 0);
}

#[test]
fn malformed_messages_are_answered_and_the_connection_goes_on() {
    let server = Server::of(&mut shop(Clocks::Wall), &[]);
    let mut client = server.connect();
    for (message, code) in [
        ("{\"id\": 1,", -32700),
        (&"[".repeat(100_000), -32700),
        ("[]", -32600),
        ("3", -32600),
        (r#"{"id": 1}"#, -32600),
        (r#"{"id": [], "method": "getVM"}"#, -32600),
        (r#"{"id": 1, "method": "getVM", "params": [1]}"#, -32602),
    ] {
        assert_eq!(client.exchange(message)["error"]["code"], code, "{message:.40}");
    }
    client
        .socket
        .send(Message::text(r#"{"method": "setName", "params": {"isolateId": "isolates/1", "name": "x"}}"#))
        .unwrap();
    let batch = client.exchange(r#"[{"id": "a", "method": "getVM"}, {"method": "getVM"}, {"id": 2, "method": "x"}]"#);
    assert_eq!(list(&batch).iter().map(|response| &response["id"]).collect::<Vec<_>>(), [&json!("a"), &json!(2)]);
    assert_eq!(batch[0]["result"]["isolates"][0]["name"], "x");

    assert_eq!(client.exchange(&" ".repeat(5 << 20))["error"]["code"], -32600);
    assert!(matches!(client.socket.read(), Ok(Message::Close(Some(frame))) if u16::from(frame.code) == 1009));
    assert_eq!(server.connect().get("getVersion")["major"], 4);
}

#[test]
fn http_answers_only_this_machines_holder_of_the_token() {
    let server = Server::of(&mut shop(Clocks::Wall), &[]);
    let host = "Host: localhost";
    let upgrade = "Upgrade: websocket\r\nSec-WebSocket-Version: 13\r\nSec-WebSocket-Key: aw==";
    let get = |path: &str| {
        let (status, body) =
            server.http(&format!("GET /TOKEN/{path}"), &format!("{host}\r\nOrigin: http://127.0.0.1:1"));
        assert_eq!(status, 200);
        serde_json::from_str::<Value>(&body).unwrap()
    };
    assert_eq!(
        get("_echo?text=a%26b"),
        json!({"jsonrpc": "2.0", "id": "", "result": {"type": "_EchoResponse", "text": "a&b"}})
    );
    assert_eq!(
        get("getCpuSamples?isolateId=isolates%2F1&timeOriginMicros=0&timeExtentMicros=999")["result"]["sampleCount"],
        2
    );
    assert_eq!(get("getSourceReport?isolateId=isolates/1&reports=[Coverage]")["result"]["type"], "SourceReport");
    assert_eq!(get("getIsolate")["error"]["code"], -32602);
    assert_eq!(get("streamListen?streamId=VM")["error"]["code"], 100);
    assert_eq!(server.http("POST /TOKEN/getVM", host).0, 405);
    for (path, headers) in [
        ("/wrong", host.to_owned()),
        ("/TOKEN", format!("{host}\r\nOrigin: http://other.test")),
        ("/TOKEN", "Host: other.test".to_owned()),
    ] {
        assert_eq!(server.http(&format!("GET {path}/getVM"), &headers).0, 403, "{path} {headers}");
        assert_eq!(
            server.http(&format!("GET {path}/ws"), &format!("{headers}\r\n{upgrade}")).0,
            403,
            "{path} {headers}"
        );
    }
}

#[test]
fn events_reach_the_clients_that_listen() {
    let server = Server::of(&mut shop(Clocks::Wall), &[]);
    let mut listener = server.connect();
    let mut other = server.connect();
    for stream in ["Isolate", "VM", "_Echo"] {
        listener.call("streamListen", json!({"streamId": stream}));
    }
    assert_eq!(listener.response("streamListen", json!({"streamId": "VM"}))["error"]["code"], 103);
    assert_eq!(other.response("streamCancel", json!({"streamId": "VM"}))["error"]["code"], 104);

    other.call("setName", json!({"name": "Barbara"}));
    let event = listener.event();
    assert_eq!([&event["streamId"], &event["event"]["kind"]], ["Isolate", "IsolateUpdate"]);
    assert_eq!([&event["event"]["isolate"]["name"], &other.get("getIsolate")["name"]], ["Barbara"; 2]);

    assert_eq!(other.call("setFlag", json!({"name": "profile_period", "value": "soon"}))["type"], "Error");
    assert_eq!(other.call("setFlag", json!({"name": "max_profile_depth", "value": "9"}))["type"], "Error");
    other.call("_setFlag", json!({"name": "profiler", "value": "false"}));
    assert_eq!(listener.event()["event"]["flag"], "profiler");
    assert_eq!(find(&other.get("getFlagList")["flags"], "name", "profiler")["valueAsString"], "false");
    assert_eq!(other.response("getCpuSamples", json!({}))["error"]["code"], 100);

    listener.call("streamCancel", json!({"streamId": "Isolate"}));
    other.call("setName", json!({"name": "unheard"}));
    other.call("_triggerEchoEvent", json!({"text": "hello"}));
    assert_eq!(listener.event()["event"]["text"], "hello");
}

#[test]
fn bad_usage_is_refused_before_anything_is_printed() {
    let server = Server::of(&mut shop(Clocks::Wall), &[]);
    let busy_port = server.url.split([':', '/']).nth(4).unwrap();
    for (arguments, advice) in [
        (&[][..], "required"),
        (&["missing.trace"], "missing.trace"),
        (&["served.trace", "--jit"], "cannot be used with"),
        (&["served.trace", "--port", busy_port], "another --port"),
    ] {
        let refusal = run(callreel().arg("serve").args(arguments).current_dir(&server.folder)).exits_with(2);
        assert!(refusal.stdout.is_empty() && refusal.stderr.contains(advice), "{refusal:?}");
    }
}
