//! Single objects and heap snapshots, of a live JVM and of its dump.

use std::collections::{BTreeMap, BTreeSet};

use callreel_art::leb128::read_unsigned;
use callreel_testkit::{Jdk, Leaky, run};
use serde_json::{Value, json};
use tungstenite::Message;

use crate::support::*;

const ITEM: &str = "com.acme.Leaky$Item";

/// The hashes of each class's objects that the root reaches.
fn snapshot(client: &mut Client, method: &str) -> BTreeMap<String, BTreeSet<u64>> {
    client.call("streamListen", json!({"streamId": "HeapSnapshot"}));
    let request = json!({"id": 1, "method": method, "params": {"isolateId": client.isolate}});
    client.socket.send(Message::text(request.to_string())).unwrap();
    let mut payload = Vec::new();
    let mut awaited = 2;
    while awaited > 0 {
        let message = client.socket.read().unwrap();
        if message.is_text() {
            assert!(message.to_text().unwrap().contains("Success"), "{message}");
            awaited -= 1;
            continue;
        }
        let bytes = message.into_data();
        let start = u32::from_le_bytes(bytes[..4].try_into().unwrap()) as usize;
        let event = serde_json::from_slice::<Value>(&bytes[4..start]).unwrap()["params"]["event"].take();
        awaited -= usize::from(event["last"].as_bool().unwrap());
        payload.extend(&bytes[start..]);
    }
    client.call("streamCancel", json!({"streamId": "HeapSnapshot"}));
    parse(payload.strip_prefix(b"dartheap").unwrap())
}

fn parse(mut bytes: &[u8]) -> BTreeMap<String, BTreeSet<u64>> {
    let bytes = &mut bytes;
    let number = |bytes: &mut &[u8]| read_unsigned(bytes).unwrap() as usize;
    let text = |bytes: &mut &[u8]| {
        let length = number(bytes);
        String::from_utf8(bytes.split_off(..length).unwrap().to_vec()).unwrap()
    };
    let (_flags, _name, _sizes) = (number(bytes), text(bytes), [(); 3].map(|()| number(bytes)));
    let class = |bytes: &mut &[u8]| (number(bytes), [(); 4].map(|()| text(bytes)), number(bytes)).1[0].clone();
    let classes: Vec<_> = (0..number(bytes)).map(|_| class(bytes)).collect();
    let references = number(bytes);
    let object = |bytes: &mut &[u8]| {
        let [class, _size, _value, count] = [(); 4].map(|()| number(bytes));
        (class - 1, (0..count).map(|_| number(bytes) - 1).collect::<Vec<_>>())
    };
    let mut objects: Vec<_> = (0..number(bytes)).map(|_| Some(object(bytes))).collect();
    assert_eq!(
        (objects.iter().flatten().map(|(_, targets)| targets.len()).sum::<usize>(), number(bytes)),
        (references, 0)
    );
    let hashes: Vec<_> = objects.iter().map(|_| number(bytes) as u64).collect();
    assert!(bytes.is_empty());
    let mut found = BTreeMap::<_, BTreeSet<_>>::new();
    let mut pending = vec![0];
    while let Some(object) = pending.pop() {
        let Some((class, targets)) = objects[object].take() else { continue };
        assert!(found.entry(classes[class].clone()).or_default().insert(hashes[object]) && !targets.contains(&0));
        pending.extend(targets);
    }
    found
}

fn instances(client: &mut Client, class: &str, limit: u64) -> Value {
    let class = client.class(class)["id"].take();
    client.call("getInstances", json!({"objectId": class, "limit": limit}))
}

fn field(object: &Value, name: &str) -> Value {
    let field = find(&object["fields"], "name", name);
    assert_eq!(field["decl"]["name"], name);
    field["value"].clone()
}

/// The JVM has 150 items in its list.
fn answers_about_objects(client: &mut Client) {
    let desks = instances(client, "com.acme.Leaky$Desk", 10);
    assert_eq!(desks["totalCount"], 1);
    let desk = client.object(&desks["instances"][0]["id"]);
    let shown = ["owner", "rate", "password"].map(|name| field(&desk, name)["valueAsString"].take());
    assert_eq!(shown, ["Zoë €", "0.5", "<redacted>"]);
    let followed = client.follow_ids(&field(&desk, "settings"), |object| object["type"] == "Instance");
    let settings = client.object(&field(&desk, "settings")["id"]);
    assert!(followed["Instance"] > 3 && !settings.to_string().contains("hunter2"), "{followed:?} {settings}");

    let open = client.object(&field(&desk, "open")["id"]);
    let array = field(&open, "elementData");
    assert_eq!(list(&client.object(&array["id"])["elements"]).len(), 20);
    let page = client.call("getObject", json!({"objectId": array["id"], "offset": 42, "count": 5000}));
    assert_eq!((list(&page["elements"]).len(), &page["offset"]), (100, &json!(42)));
    let item = client.object(&page["elements"][0]["id"]);
    assert_eq!([&field(&item, "number")["valueAsString"], &item["size"]], [&json!("42"), &json!(24)]);

    let target = json!({"targetId": item["id"], "limit": 10});
    let path = client.call("getRetainingPath", target.clone());
    let steps: Vec<_> =
        list(&path["elements"]).iter().map(|step| json!([step["value"]["id"], step["parentField"]])).collect();
    let holders = [(&item, json!(null)), (&array, json!(42)), (&open, json!("elementData")), (&desk, json!("open"))];
    assert_eq!(steps[..4], holders.map(|(object, field)| json!([object["id"], field])));
    assert_eq!([&path["length"], &path["elements"][4]["value"]["name"]], [&json!(5), &json!("DESK")]);
    let inbound = client.call("getInboundReferences", target.clone());
    assert_eq!((list(&inbound["references"]).len(), &inbound["references"][0]["parentListIndex"]), (1, &json!(42)));
    for method in ["_getRetainedSize", "_getReachableSize"] {
        assert_eq!(client.call(method, target.clone())["valueAsString"], "1040", "{method}");
    }

    let class = client.class(ITEM)["id"].take();
    let all = client.call("getInstancesAsList", json!({"objectId": class}));
    let last = client.call("getObject", json!({"objectId": all["id"], "offset": 140}));
    assert_eq!((&all["length"], list(&last["elements"]).len()), (&json!(150), 10));
    assert_eq!(client.response("getInstances", json!({"objectId": class}))["error"]["code"], -32602);
    assert_eq!(client.object(&json!("objects/4000000000"))["kind"], "Expired");
}

fn a_live_jvm_answers(jdk: u32) {
    let mut jvm = Leaky::start(Jdk::new(jdk).command("java").arg("-Xcheck:jni"));
    jvm.order("list 150");
    let server = Server::start(&["--pid", &jvm.pid()]);
    let mut client = server.connect();
    answers_about_objects(&mut client);

    let before = snapshot(&mut client, "requestHeapSnapshot").remove("Leaky$Item").unwrap();
    ["churn 1000", "map 77", "soft 9", "ticket 3"].into_iter().for_each(|order| jvm.order(order));
    let after = snapshot(&mut client, "_requestHeapSnapshot").remove("Leaky$Item").unwrap();
    assert_eq!((before.len(), after.difference(&before).count(), before.is_subset(&after)), (150, 80, true));
    let found = instances(&mut client, ITEM, 3);
    assert_eq!((&found["totalCount"], list(&found["instances"]).len()), (&json!(230), 3));
    assert!(after.contains(&number(&found["instances"][0]["identityHashCode"])));

    let dropped = json!(format!("objects/{}", before.first().unwrap()));
    jvm.order("drop 1");
    assert_eq!(client.object(&dropped)["kind"], "Collected");
    let kept = json!(format!("objects/{}", after.difference(&before).next().unwrap()));
    assert_eq!(client.object(&kept)["type"], "Instance");
    drop(client);
    wait_until(|| server.connect().object(&kept)["kind"] == "Expired");
    let printed = jvm.finish().stdout;
    assert!(!printed.contains("WARNING"), "{printed}");
}

#[test]
fn jdk_8_answers_about_its_objects() {
    a_live_jvm_answers(8);
}

#[test]
fn jdk_25_answers_about_its_objects() {
    a_live_jvm_answers(25);
}

#[test]
fn a_dump_answers_about_its_objects() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("a.hprof");
    let mut jvm = Leaky::start(&mut Jdk::new(21).command("java"));
    jvm.order("list 150");
    run(callreel().args(["heap", &jvm.pid(), "-o"]).arg(&file)).success();
    let server = Server::start(&[file]);
    let mut client = server.connect();
    answers_about_objects(&mut client);
    assert_eq!(snapshot(&mut client, "requestHeapSnapshot")["Leaky$Item"].len(), 150);
    let profile = client.get("getAllocationProfile");
    let items = list(&profile["members"]).iter().find(|row| row["class"]["_vmName"] == ITEM).unwrap();
    assert_eq!([&items["instancesCurrent"], &items["bytesCurrent"]], [150, 3600]);
    assert_eq!(client.get("getIsolate")["rootLib"]["uri"], "package:com.acme/");
}
