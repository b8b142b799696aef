//! Gives each class that the JVM loads or redefines the probes that are wanted now.

use callreel_rewrite::Class;

use crate::agent::Agent;
use crate::dry_run;
use crate::feature::Features;
use crate::jvm::{self, Jni, Object};
use crate::probe_rules::ClassName;
use crate::retransform::{self, changed};

const REFUSED_BY_LOADER: &str = "its class loader does not let it see the probes";

pub struct ClassLoad<'a> {
    pub loader: Option<Object<'a>>,
    pub name: Option<String>,
    pub bytes: &'a [u8],
    pub redefined: Option<Object<'a>>,
}

/// The class's new bytes, if it changes.
pub fn on_load(agent: &Agent, jni: Jni<'_>, load: ClassLoad<'_>) -> Option<Vec<u8>> {
    let ClassLoad { loader, name, bytes, redefined } = load;
    let jvmti = agent.jvmti;
    // A loader need not say which class it defines.
    let name = name.or_else(|| Some(Class::parse(bytes).ok()?.name()))?.replace('/', ".");
    let class = ClassName { name: &name, is_of_jdk: retransform::is_jdk_loader(jvmti, jni, loader) };
    if redefined.is_some() && dry_run::is_under_way() {
        return Some(dry_run::inspect(class, bytes));
    }
    if redefined.is_some()
        && Features::changing_classes().is_some_and(|features| features.want(class))
        && jvm::defer_class(jvmti, retransform::is_retransforming())
    {
        return retransform::on_class_file(jvmti, class, loader, redefined, bytes, |_| None);
    }
    let with_probes = |bytes: &[u8]| {
        let features = Features::changing_classes()?;
        let rewritten = features.transform(class, bytes)?;
        if !class.is_of_jdk && !retransform::can_reach_probes(jvmti, jni, loader, &rewritten) {
            features.on_refused(class, REFUSED_BY_LOADER);
            return None;
        }
        Some(rewritten)
    };
    let transform = |bytes: &[u8]| changed::track(&name, || with_probes(bytes));
    retransform::on_class_file(jvmti, class, loader, redefined, bytes, transform)
}
