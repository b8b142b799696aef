//! Labels for methods. Viewers add up whatever has the same label, so no two methods may share one.

use std::sync::Arc;

use callreel_analysis::MethodTable;
use callreel_analysis::text::{qualified_name, readable_name};
use callreel_model::{Method, MethodIndex};
use foldhash::{HashMap, HashSet};

/// From short to long. A method gets the first that no other has.
const FORMS: [fn(&Method) -> String; 3] =
    [qualified_name, readable_name, |method| qualified_name(method) + &method.signature];

#[derive(Default)]
pub(crate) struct Names {
    pub methods: MethodTable,
    labels: Vec<String>,
    taken: HashSet<String>,
}

impl Names {
    /// Gives the indices of `methods`. A label never changes once it is given.
    pub fn adopt<'a>(&mut self, methods: impl IntoIterator<Item = &'a Arc<Method>>) -> Vec<MethodIndex> {
        let indices = methods.into_iter().map(|method| self.methods.intern(method)).collect();
        let all = self.methods.all();
        let mut waiting: Vec<_> = (self.labels.len()..all.len()).collect();
        self.labels.resize(all.len(), String::new());
        for form in FORMS {
            let mut claims = HashMap::<_, Vec<_>>::default();
            waiting.drain(..).for_each(|index| claims.entry(form(&all[index])).or_default().push(index));
            for (label, claimants) in claims {
                match claimants[..] {
                    [only] if self.taken.insert(label.clone()) => self.labels[only] = label,
                    _ => waiting.extend(claimants),
                }
            }
        }
        // Only names that hold dots or brackets of their own get this far.
        waiting.into_iter().for_each(|index| self.labels[index] = format!("{}#{index}", FORMS[2](&all[index])));
        indices
    }

    pub fn label(&self, method: MethodIndex) -> &str {
        &self.labels[method.get()]
    }
}

/// The labels of distinct methods, in their order.
pub(crate) fn labels<'a>(methods: impl IntoIterator<Item = &'a Arc<Method>>) -> Vec<String> {
    let mut names = Names::default();
    names.adopt(methods);
    names.labels
}

#[cfg(test)]
mod tests {
    use super::*;

    fn method(name: &str, signature: &str) -> Arc<Method> {
        Arc::new(Method { class: "a.B".into(), name: name.into(), signature: signature.into(), source: String::new() })
    }

    #[test]
    fn a_label_is_only_as_long_as_it_must_be() {
        let methods = [method("run", "()V"), method("get", "(I)J"), method("get", "()I"), method("get", "()La/B;")];
        assert_eq!(labels(&methods), ["a.B.run", "a.B.get(int)", "a.B.get()I", "a.B.get()La/B;"]);
    }

    #[test]
    fn an_overload_in_a_later_trace_does_not_take_an_earlier_label() {
        let mut names = Names::default();
        let first = names.adopt(&[method("get", "(I)J")]);
        let second = names.adopt(&[method("get", "()J"), method("get", "(I)J")]);
        assert_eq!(second[1], first[0]);
        assert_eq!([names.label(first[0]), names.label(second[0])], ["a.B.get", "a.B.get()"]);
    }
}
