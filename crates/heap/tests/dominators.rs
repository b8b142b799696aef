//! Retained sizes beside their definition: what would be freed if the object were gone.

use callreel_heap::{Dump, Heap, ObjectGraph};
use callreel_testkit::Hprof;
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

const ARRAY: u64 = 1008;
const REFERENCE: u64 = 1016;
const CLASSES: u32 = 2;

/// A weak one refers only to its first target, and holds none.
#[derive(Debug)]
struct Object {
    is_weak: bool,
    targets: Vec<usize>,
}

fn graphs() -> impl Strategy<Value = (Vec<Object>, Vec<usize>)> {
    (1..40usize).prop_flat_map(|count| {
        let object =
            (prop::bool::weighted(0.1), vec(0..count, 0..4)).prop_map(|(is_weak, targets)| Object { is_weak, targets });
        (vec(object, count), vec(0..count, 1..3))
    })
}

fn dump(objects: &[Object], roots: &[usize], is_android: bool) -> Dump {
    // Out of order, as with a parallel dump.
    let id = |object: &usize| 4096 + (*object as u64 * 17 % 41) * 8192;
    let mut dump = Hprof::new(is_android);
    dump.class([ARRAY, 0], "java.lang.Object[]", &[], &[]).class(
        [REFERENCE, 0],
        "java.lang.ref.Reference",
        &["referent"],
        &[],
    );
    for (number, Object { is_weak, targets }) in objects.iter().enumerate() {
        match is_weak {
            true => dump.instance(id(&number), REFERENCE, &[targets.first().map_or(0, id)]),
            false => dump.array(id(&number), ARRAY, &targets.iter().map(id).collect::<Vec<_>>()),
        };
    }
    roots.iter().for_each(|root| _ = dump.root(id(root)));
    Dump::from_bytes("made", dump.bytes()).unwrap()
}

/// Each object's distance from the roots.
fn distances(objects: &[Object], roots: &[usize], without: Option<usize>) -> Vec<Option<usize>> {
    let mut distances = vec![None; objects.len()];
    let mut pending: std::collections::VecDeque<_> = roots.iter().map(|root| (*root, 1)).collect();
    while let Some((object, distance)) = pending.pop_front() {
        if Some(object) != without && distances[object].is_none() {
            distances[object] = Some(distance);
            let held = objects[object].targets.iter().filter(|_| !objects[object].is_weak);
            pending.extend(held.map(|target| (*target, distance + 1)));
        }
    }
    distances
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 2000, rng_seed: RngSeed::Fixed(19), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn retained_sizes_and_shortest_paths_are_those_of_brute_force((objects, roots) in graphs(), is_android: bool) {
        let heap = Heap::of(dump(&objects, &roots, is_android), &()).unwrap();
        let graph = ObjectGraph::of_dump(&heap.dump).unwrap();
        let reached = |without| {
            let reached = distances(&objects, &roots, without).into_iter().zip(CLASSES..).filter(|(distance, _)| distance.is_some());
            reached.map(|(_, object)| heap.dump.census.bytes(object)).sum::<u64>()
        };
        for (object, distance) in distances(&objects, &roots, None).into_iter().enumerate() {
            let number = object as u32 + CLASSES;
            let freed = reached(None) - reached(Some(object));
            prop_assert_eq!([heap.retained_bytes(number), graph.retained_bytes(number)], [freed; 2]);
            prop_assert_eq!([heap.path(number).unwrap().len(), graph.path(number, 0).0], [distance.unwrap_or(0); 2]);
        }
        let held: u64 = heap.holders().unwrap().iter().map(|holder| holder.retained_bytes).sum();
        prop_assert!(held <= heap.reachable_bytes());
    }
}
