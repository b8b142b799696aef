//! What HotSpot's numbers for the states of a thread mean. They are read from its table of constants, since a release
//! may renumber them.

/// What a Java thread is executing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Activity {
    Java,
    Runtime,
    /// It may be running or waiting.
    Native,
    Blocked,
}

/// By number. A signal handler may use it.
#[derive(Clone, Copy, Default)]
pub struct ThreadStates([Option<Activity>; 32]);

impl ThreadStates {
    pub fn of(constants: impl Iterator<Item = (String, i32)>) -> Self {
        let mut states = Self::default();
        for (name, number) in constants {
            let activity = match name.as_str() {
                "_thread_in_Java" => Activity::Java,
                "_thread_in_native" => Activity::Native,
                "_thread_blocked" => Activity::Blocked,
                "_thread_new" | "_thread_in_vm" => Activity::Runtime,
                // The thread is passing from one state to another.
                name if name.starts_with("_thread_") && name.ends_with("_trans") => Activity::Runtime,
                _ => continue,
            };
            if let Some(state) = states.0.get_mut(number as usize) {
                *state = Some(activity);
            }
        }
        states
    }

    pub fn activity(&self, number: i32) -> Option<Activity> {
        *self.0.get(number as usize)?
    }

    /// Without these, a signal handler cannot tell where a walk of the stack is safe.
    pub fn is_complete(&self) -> bool {
        [Activity::Java, Activity::Native, Activity::Blocked].iter().all(|wanted| self.0.contains(&Some(*wanted)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn states_follow_their_names_and_not_their_usual_numbers() {
        let constants = [("_thread_in_Java", 4), ("_thread_in_native", 2), ("_thread_in_vm_trans", 8), ("oopSize", 3)];
        let named = constants.map(|(name, number)| (name.to_owned(), number));
        let states = ThreadStates::of(named.into_iter());
        let expected = [Some(Activity::Java), Some(Activity::Native), Some(Activity::Runtime), None, None];
        assert_eq!([4, 2, 8, 3, -1].map(|number| states.activity(number)), expected);
        assert!(!states.is_complete());
    }
}
