//! R8 and ProGuard mappings. The input's first line is a class, a method and a signature, with spaces between them.

use std::hint::black_box;

use callreel_analysis::{Filters, Mapping, Selection};
use callreel_art::write::packets::{self, Steps};
use callreel_model::{Action, Clocks, Method, MethodId, ThreadId, Times};
use callreel_source::{OpenOptions, Trace};

pub fn check(bytes: &[u8]) {
    let text = String::from_utf8_lossy(bytes);
    let (names, mapping) = text.split_once('\n').unwrap_or_default();
    let Ok(mapping) = Mapping::parse(mapping) else { return };
    let mut names = names.split(' ').map(str::to_owned);
    let [class, name, signature] = [(); 3].map(|()| names.next().unwrap_or_default());
    let trace = one_call(&Method { class, name, signature, source: String::new() });
    let trace = Trace::from_reader("input", &trace[..], OpenOptions::default()).expect("our own packets are read");
    let selection = Selection::new(trace, &Filters { mapping: Some(mapping.into()), ..Filters::default() }).unwrap();
    black_box(selection.caveats());
    assert_eq!(selection.methods().len(), selection.trace().methods().len());
}

fn one_call(method: &Method) -> Vec<u8> {
    let mut file = Vec::new();
    let mut event = Vec::new();
    packets::header(&mut file, Clocks::Wall, 0);
    packets::method(&mut file, MethodId(1), method);
    Steps::default().event(&mut event, Clocks::Wall, Action::Enter, MethodId(1), Times::default());
    file.extend(packets::events_header(ThreadId(1), 1, event.len() as u32));
    [file, event].concat()
}
