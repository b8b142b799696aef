//! Numbers the stacks of allocations. Each is kept until the recording ends, also by a ring, so there is a limit.

use callreel_model::MethodId;
use callreel_model::note::{Note, Stack};
use foldhash::HashMap;

/// Of 4 bytes each.
const MOST_FRAMES: usize = 4 << 20;
/// What a stack takes beside its frames.
const FRAMES_FOR_ENTRY: usize = 12;
const SHORT_STACK_FRAMES: usize = 8;
const TOO_MANY: &str = "Allocations came from too many different stacks. From some point on, a stack that had not been \
                        seen before keeps only its innermost 8 frames, or later just one, and is marked as cut. \
                        Counts and bytes are not affected.";

pub struct StackIds {
    /// By the methods, innermost first, and whether there were more.
    ids: HashMap<(Box<[u32]>, bool), u32>,
    frames: usize,
    most_frames: usize,
    has_warned: bool,
}

impl Default for StackIds {
    fn default() -> Self {
        Self { ids: HashMap::default(), frames: 0, most_frames: MOST_FRAMES, has_warned: false }
    }
}

impl StackIds {
    /// `note` gets what the trace must be told before the id is used.
    pub fn id(&mut self, methods: &[MethodId], is_cut: bool, mut note: impl FnMut(Note)) -> u32 {
        // Stacks of one frame need no limit: there are no more of them than methods.
        let steps =
            [(methods.len(), self.most_frames), (SHORT_STACK_FRAMES, self.most_frames / 4 * 5), (1, usize::MAX)];
        let key =
            |kept: &[MethodId]| (kept.iter().map(|it| it.0 as u32).collect(), is_cut || kept.len() < methods.len());
        let mut kept = methods;
        for (depth, limit) in steps {
            kept = &methods[..depth.min(methods.len())];
            if kept.len() < methods.len() && !std::mem::replace(&mut self.has_warned, true) {
                note(Note::Warning(TOO_MANY.to_owned()));
            }
            match self.ids.get(&key(kept)) {
                Some(id) => return *id,
                None if self.frames < limit => break,
                None => {}
            }
        }
        let id = self.ids.len() as u32;
        let key = key(kept);
        note(Note::Stack(Stack { id, frames: kept.to_vec(), is_cut: key.1 }));
        self.frames += kept.len() + FRAMES_FOR_ENTRY;
        self.ids.insert(key, id);
        id
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn past_the_limit_new_stacks_are_cut_and_known_ones_stay_whole() {
        let mut ids = StackIds { most_frames: 128, ..StackIds::default() };
        let mut notes = Vec::new();
        // They differ in their second frame.
        let stack = |number| [0, number].into_iter().chain(2..20).map(MethodId).collect::<Vec<_>>();
        let given: Vec<_> = (0..1000).chain([2, 5]).map(|it| ids.id(&stack(it), false, |it| notes.push(it))).collect();
        assert_eq!((&given[..8], &given[999..]), (&[0, 1, 2, 3, 4, 5, 6, 6][..], &[6, 2, 5][..]));
        let shape = |note: &Note| if let Note::Stack(it) = note { Some((it.frames.len(), it.is_cut)) } else { None };
        let whole = Some((20, false));
        let short = Some((8, true));
        assert_eq!(
            notes.iter().map(shape).collect::<Vec<_>>(),
            [whole, whole, whole, whole, None, short, short, Some((1, true))]
        );
    }
}
