//! Damaged classes must never cause a panic. Test builds also check arithmetic, and that code lands as laid out.

use std::panic::catch_unwind;

use callreel_rewrite::{Class, replace_in_constants, with_separate_member_owner};
use callreel_testkit::{Jdk, run};

use crate::support::{
    ALLOCATING, Classes, LOGGING, Library, compile, compiled, instrument, instrument_with, with_version, write_classes,
};

/// SplitMix64.
struct Random(u64);

impl Random {
    fn below(&mut self, limit: usize) -> usize {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ self.0 >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ mixed >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        (mixed ^ mixed >> 31) as usize % limit
    }
}

fn mutated(original: &[u8], random: &mut Random) -> Vec<u8> {
    let mut bytes =
        if random.below(4) == 0 { with_version(original, 49 + random.below(2) as u8) } else { original.into() };
    for _ in 0..=random.below(4) {
        let position = random.below(bytes.len() - 1);
        match random.below(6) {
            0 => bytes[position] = bytes[position].wrapping_add(1),
            1 => bytes[position] = bytes[position].wrapping_sub(1),
            2 => bytes[position..position + 2].fill([0, 0x7f, 0x80, 0xff][random.below(4)]),
            3 => bytes[position] = bytes[random.below(bytes.len())],
            _ => bytes[position] = random.below(256) as u8,
        }
    }
    bytes
}

#[derive(Clone, Copy)]
enum Outcome {
    Refused,
    PartlySkipped,
    Rewritten,
}

fn exercise(bytes: &[u8]) -> Outcome {
    let separated = with_separate_member_owner(bytes, "java/lang/Object");
    let Ok(class) = Class::parse(bytes) else { return Outcome::Refused };
    if let Some(separated) = separated {
        assert_eq!(Class::parse(&separated).unwrap().methods_changed_in(&class), [0; 0]);
    }
    std::hint::black_box((class.name(), class.source_file()));
    for method in class.methods() {
        std::hint::black_box((method.name(), method.descriptor(), method.is_trivial(), method.has_annotation("LA;")));
        std::hint::black_box(class.is_accessor(method));
    }
    if let Some(rewritten) = class
        .rewrite(&[class.plan_calls(|index| Some((LOGGING, index as u32))), class.plan_allocations(ALLOCATING)])
        .bytes
    {
        assert_eq!(Class::parse(&rewritten).unwrap().methods().len(), class.methods().len());
    }
    let result = instrument(bytes, LOGGING);
    if let Some(rewritten) = &result.bytes {
        assert_eq!(Class::parse(rewritten).unwrap().methods().len(), class.methods().len());
    }
    if result.skipped.is_empty() { Outcome::Rewritten } else { Outcome::PartlySkipped }
}

fn mutate(classes: &Classes, rounds: u64) {
    let mut outcomes = [0; 3];
    for (name, original) in classes {
        for seed in 0..rounds {
            let bytes = mutated(original, &mut Random(seed << 32 | original.len() as u64));
            let outcome = catch_unwind(|| exercise(&bytes)).unwrap_or_else(|_| panic!("{name} with seed {seed}"));
            outcomes[outcome as usize] += 1;
        }
    }
    // Mutations that all died in the outline would show nothing about the rest.
    assert!(outcomes.iter().all(|&count| count > rounds * classes.len() as u64 / 25), "{outcomes:?}");
}

fn originals() -> Classes {
    let mut classes = compile(25, &["Prologue", "Shapes"]);
    classes.extend(compiled(&["Annotated", "Hot", "Lambdas", "Observed", "Operations"]));
    classes
}

#[test]
fn mutated_classes_never_panic() {
    mutate(&originals(), 10_000);
}

/// Mutants are valid in ways that no compiler's output is.
#[test]
#[ignore = "slow: has the JVM verify tens of thousands of classes"]
fn mutants_that_verify_still_do_with_probes() {
    let classes = originals();
    let folder = tempfile::tempdir().unwrap();
    let mut pairs = Vec::new();
    for (original, seed) in classes.values().flat_map(|original| (0..6000).map(move |seed| (original, seed))) {
        let before = mutated(original, &mut Random(seed));
        let Ok(class) = Class::parse(&before) else { continue };
        let Some(after) = instrument_with(&class, |index| Some((LOGGING, index as u32))).bytes else { continue };
        for bytes in [&before, &after] {
            pairs.extend((bytes.len() as u32).to_be_bytes());
            pairs.extend(bytes);
        }
    }
    std::fs::write(folder.path().join("pairs"), pairs).unwrap();
    write_classes(folder.path(), &classes);
    write_classes(folder.path(), &compile(25, &["Compare"]));
    let stdout =
        run(Jdk::new(25).command("java").args(["Compare", "pairs"]).current_dir(folder.path())).success().stdout;
    assert!(stdout.trim().parse().is_ok_and(|valid: u32| valid > 2000), "{stdout}");
}

#[test]
#[ignore = "slow: over a million mutations"]
fn mutated_library_classes_never_panic() {
    mutate(&Library::h2().classes, 500);
    mutate(&Library::kotlin().classes, 500);
}

#[test]
fn every_cut_of_a_class_is_an_error() {
    let bytes = &compiled(&["Annotated"])["Annotated"];
    for length in 0..bytes.len() {
        assert_eq!(Class::parse(&bytes[..length]).unwrap_err().offset, length);
        if let Ok(copy) = replace_in_constants(&bytes[..length], &[]) {
            assert_eq!(copy, bytes[..length]);
        }
    }
}
