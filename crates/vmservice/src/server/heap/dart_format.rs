//! A heap in the format of Dart's snapshots. It has classes, sizes and references, and neither fields nor values.

use callreel_art::leb128::write_unsigned;
use callreel_heap::ObjectGraph;
use indexmap::IndexSet;

/// Classes and objects count from 1, and the first of each is the root.
const FIRST_NUMBER: u64 = 2;
const NO_VALUE: u64 = 0;

/// `classes` has the name and the library's URI for each class of the graph.
pub fn payload(graph: &ObjectGraph, name: &str, classes: &[(&str, &str)]) -> Vec<u8> {
    let mut out = Payload(b"dartheap".to_vec());
    let objects = graph.census.objects();
    let bytes = objects.clone().map(|object| graph.census.bytes(object)).sum();
    out.numbers([0]).text(name).numbers([bytes, bytes, 0, classes.len() as u64 + 1]);
    for (name, library) in [("Root", "")].iter().chain(classes) {
        out.numbers([0]).text(name).text("").text(library).text("").numbers([0]);
    }
    let roots: Vec<_> = graph.graph.roots.iter().copied().collect::<IndexSet<_>>().into_iter().collect();
    let references = roots.len() + objects.clone().map(|object| graph.graph.targets(object).len()).sum::<usize>();
    out.numbers([references as u64, objects.len() as u64 + 1]).object(1, 0, &roots);
    for object in objects {
        out.object(
            u64::from(graph.census.class(object)) + FIRST_NUMBER,
            graph.census.bytes(object),
            graph.graph.targets(object),
        );
    }
    // No external properties, and then the hashes. DevTools tells objects apart by those alone, so they are the ids.
    out.numbers([0, 0]).numbers(graph.ids.iter().map(|id| u64::from(*id)));
    out.0
}

struct Payload(Vec<u8>);

impl Payload {
    fn numbers(&mut self, numbers: impl IntoIterator<Item = u64>) -> &mut Self {
        numbers.into_iter().for_each(|number| write_unsigned(&mut self.0, number));
        self
    }

    fn text(&mut self, text: &str) -> &mut Self {
        self.numbers([text.len() as u64]).0.extend(text.as_bytes());
        self
    }

    fn object(&mut self, class: u64, bytes: u64, targets: &[u32]) {
        self.numbers([class, bytes, NO_VALUE, targets.len() as u64]);
        self.numbers(targets.iter().map(|target| u64::from(*target) + FIRST_NUMBER));
    }
}
