//! Finds the loaded classes that may have methods for labels, so that an attach need not change all the others.

use std::collections::HashSet;

use crate::jvm::{Jni, Jvmti};
use crate::labels::libraries::{self, SUPERTYPES};
use crate::retransform::{self, Loaded};

pub fn for_labels(jvmti: Jvmti, jni: Jni<'_>) -> HashSet<String> {
    let classes = retransform::classes(jvmti, jni);
    let supertypes: Vec<_> = classes.iter().filter(|class| SUPERTYPES.contains(&class.name.as_str())).collect();
    let is_below = |class: &&Loaded<'_>| {
        !class.is_of_jdk && supertypes.iter().any(|supertype| jvmti.is_subtype(jni, class.class, supertype.class))
    };
    let mut names = HashSet::new();
    for class in classes.iter().filter(is_below) {
        jni.with_frame(|jni| {
            let chain = [vec![class.class], jvmti.ancestors(jni, class.class)].concat();
            let described = chain.into_iter().filter_map(|class| Loaded::describe(jvmti, jni, class));
            names.extend(described.filter(|class| libraries::may_be_in(class.class_name())).map(|class| class.name));
        });
    }
    names
}
