//! A message to the VM service on the first line, and after it the trace that is served.

use callreel_analysis::{Filters, Parallelism, Selection};
use callreel_source::{OpenOptions, Trace};
use callreel_vmservice::server::Service;
use serde_json::Value;

pub fn check(bytes: &[u8]) {
    let (message, trace) = bytes.split_at(bytes.iter().position(|byte| *byte == b'\n').map_or(0, |end| end + 1));
    let Ok(trace) = Trace::from_reader("input", trace, OpenOptions::default()) else { return };
    let Ok(mut selection) = Selection::new(trace, &Filters::default()) else { return };
    selection.parallelism = Parallelism { workers: 1, run_events: 1 };
    if let Some(response) = Service::of_trace(selection, |_| ()).answer(message) {
        // This one is malformed on purpose.
        if response.contains("on purpose") {
            return;
        }
        let response: Value = serde_json::from_str(&response).expect("a response is JSON");
        assert!(response.is_array() || response["result"].is_object() != response["error"].is_object());
    }
}
