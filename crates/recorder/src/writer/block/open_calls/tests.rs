use callreel_model::Times;
use proptest::prelude::*;

use super::*;
use crate::buffer::{RETURN, UNWIND};

#[derive(Clone, Copy, Debug)]
enum Step {
    Enter(u32),
    /// With this action, of the call this far below the innermost.
    Exit(u32, usize),
    Any(u32),
}

fn step() -> impl Strategy<Value = Step> {
    prop_oneof![
        100 => (0..1u32 << 22).prop_map(Step::Enter),
        100 => (RETURN..=UNWIND).prop_map(|action| Step::Exit(action, 0)),
        2 => (RETURN..=CAUGHT, 0..3usize).prop_map(|(action, below)| Step::Exit(action, below)),
        1 => prop_oneof![0..8u32, any::<u32>()].prop_map(Step::Any),
    ]
}

/// What a feed does between two windows. All but the first begin with bringing the frames up to date.
#[derive(Clone, Copy, Debug)]
enum Afterwards {
    Nothing,
    Encode,
    Close(usize),
    ChangeThread,
}

fn afterwards() -> impl Strategy<Value = Afterwards> {
    use Afterwards::*;
    prop_oneof![Just(Nothing), Just(Encode), (0..4usize).prop_map(Close), Just(ChangeThread)]
}

fn every_way() -> Vec<OpenCalls> {
    vec![
        OpenCalls::new(),
        #[cfg(target_arch = "x86_64")]
        OpenCalls { has_avx2: false, ..OpenCalls::new() },
    ]
}

/// Keys and methods, outermost first.
type Calls = Vec<(u32, u32)>;

/// Turns the steps into events. Those before the first irregular one, whose number it returns too, change the stack.
fn play(steps: &[Step], first_key: u32, stack: &mut Calls, lowest: &mut usize) -> (Vec<u32>, usize) {
    let mut words = Vec::new();
    let mut regular = 0;
    for (index, step) in steps.iter().enumerate() {
        let word = match *step {
            Step::Enter(method) => method << 2,
            Step::Exit(action, below) => stack.iter().nth_back(below).map_or(0, |call| call.0 & !ACTION_BITS) | action,
            Step::Any(word) => word,
        };
        words.push(word);
        match word & ACTION_BITS {
            _ if regular < index => continue,
            ENTER => stack.push((first_key.wrapping_add(4 * index as u32), word >> 2)),
            RETURN | UNWIND if stack.pop_if(|call| call.0 == word & !ACTION_BITS).is_some() => {}
            _ => continue,
        }
        regular += 1;
        *lowest = stack.len().min(*lowest);
    }
    (words, regular)
}

proptest! {
    #[test]
    fn every_way_stops_at_the_first_irregular_event_with_the_stack_before_it(
        supplied in 0..3usize,
        inherited in 0..30u32,
        windows in prop::collection::vec((prop::collection::vec(step(), 0..80), afterwards()), 1..8),
        first_key in prop_oneof![any::<u32>(), u32::MAX - 400..].prop_map(|key| key & !ACTION_BITS),
    ) {
        let frame = |key, method| Frame { key, method, entered: Times::default() };
        for mut calls in every_way() {
            let keys = std::iter::repeat_n(SUPPLIED_KEY, supplied).chain((0..inherited).map(|call| 4 * call));
            let mut expected: Calls = keys.zip(1..).collect();
            let mut frames: Vec<_> = expected.iter().map(|(key, method)| frame(*key, *method)).collect();
            let (mut lowest, mut key) = (expected.len(), first_key);
            calls.copy_from(&frames);
            for (steps, afterwards) in &windows {
                let (words, regular) = play(steps, key, &mut expected, &mut lowest);
                prop_assert_eq!(calls.follow(&words, key), regular);
                prop_assert_eq!(calls.methods(), expected.iter().map(|call| call.1).collect::<Vec<_>>());
                key = key.wrapping_add(4 * words.len() as u32);
                if matches!(afterwards, Afterwards::Nothing) {
                    continue;
                }
                prop_assert_eq!(calls.copy_to(&mut frames, frame), lowest);
                prop_assert_eq!(&frames.iter().map(|frame| (frame.key, frame.method)).collect::<Calls>(), &expected);
                if let Afterwards::Close(closed) = afterwards {
                    frames.truncate(frames.len().saturating_sub(*closed));
                    expected.truncate(frames.len());
                    calls.keep(frames.len());
                } else if matches!(afterwards, Afterwards::ChangeThread) {
                    frames = vec![frame(8, 9)];
                    expected = vec![(8, 9)];
                    calls.copy_from(&frames);
                }
                lowest = expected.len();
            }
        }
    }
}
