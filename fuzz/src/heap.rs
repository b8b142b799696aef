//! A heap dump, and all that is asked of one.

use callreel_heap::{Dump, Growth, Heap, ObjectGraph};
use callreel_model::object::Page;

pub fn check(bytes: &[u8]) {
    let Ok(heap) = Dump::from_bytes("input", bytes.to_vec()).and_then(|dump| Heap::of(dump, &())) else { return };
    let total_bytes = heap.dump.census.total_bytes();
    assert_eq!(heap.classes().iter().map(|row| row.bytes).sum::<u64>(), total_bytes);
    assert!(heap.reachable_bytes() <= total_bytes);
    assert!(heap.branches().iter().all(|branch| branch.retained_bytes <= heap.reachable_bytes()));
    heap.holders().expect("what was read once can be read again");
    let growth = Growth::of(&heap, &heap).expect("what was read once can be read again");
    assert!(growth.classes.is_empty() && growth.holders.is_empty());
    let graph = ObjectGraph::of_dump(&heap.dump).expect("what was read once can be read again");
    for object in heap.dump.census.objects().take(40) {
        heap.dump.details(object, Page::default()).expect("what was read once can be read again");
        assert_eq!(graph.retained_bytes(object), heap.retained_bytes(object));
    }
}
