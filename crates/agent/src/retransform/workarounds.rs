//! Makes up for what HotSpot gets wrong when the agent has it retransform a class.

use std::cell::{Cell, OnceCell};
use std::ops::RangeInclusive;

use callreel_rewrite::Class;

use crate::jvm::{HotSpot, Jvmti, Object, Redefiner};

/// Earlier ones leave parameter names out of the bytes that they rebuild, and then forget them (JDK-8240908).
const FIRST_JAVA_THAT_KEEPS_NAMES: u32 = 19;
/// These resolve `Throwable` as they verify a class that catches it, and do not expect that as they merge its pool.
const JAVAS_THAT_REPEAT_THROWABLE: RangeInclusive<u32> = 17..=21;
const NAMES_UNREADABLE: &str = "this JVM would forget the names of its parameters, which callreel could not save";

thread_local! {
    static OBJECTION: Cell<Option<&'static str>> = const { Cell::new(None) };
    static HOTSPOT: Cell<OnceCell<Option<HotSpot>>> = const { Cell::new(OnceCell::new()) };
}

pub enum Repaired {
    Unchanged,
    Changed(Vec<u8>),
    /// It would come to harm, so these bytes have the JVM refuse it.
    Refused(Vec<u8>),
}

pub fn repair(jvmti: Jvmti, class: Object<'_>, bytes: &[u8]) -> Repaired {
    let named = match with_parameter_names(jvmti, class, bytes) {
        Ok(named) => named,
        Err(reason) => {
            OBJECTION.set(Some(reason));
            return Repaired::Refused(unacceptable(bytes));
        }
    };
    // If another agent has moved constants, HotSpot misreads these annotations and leaves the record's fields pointing
    // at the wrong ones (JDK-8376185). Nothing is lost, since a record keeps the components that it was loaded with.
    let repaired = callreel_rewrite::without_component_type_annotations(named.as_deref().unwrap_or(bytes)).or(named);
    let repaired = with_steady_pool(jvmti, repaired.as_deref().unwrap_or(bytes)).or(repaired);
    repaired.or_else(|| must_stay_cached(bytes).then(|| bytes.to_vec())).map_or(Repaired::Unchanged, Repaired::Changed)
}

/// Why the agent had the JVM refuse this thread's last retransformation, if it did.
pub fn take_objection() -> Option<&'static str> {
    OBJECTION.take()
}

/// Frees what this thread has kept from class to class.
pub fn finish() {
    HOTSPOT.take();
}

/// Bytes that other agents can read as well as these, and that no JVM takes as a redefinition.
pub fn unacceptable(bytes: &[u8]) -> Vec<u8> {
    Class::parse(bytes).map_or_else(|_| [bytes, &[0]].concat(), |class| class.with_other_access())
}

fn with_parameter_names(jvmti: Jvmti, loaded: Object<'_>, bytes: &[u8]) -> Result<Option<Vec<u8>>, &'static str> {
    if jvmti.java_version() >= FIRST_JAVA_THAT_KEEPS_NAMES {
        return Ok(None);
    }
    let class = Class::parse(bytes).ok();
    if class.as_ref().is_some_and(Class::has_parameter_names) {
        return Ok(None);
    }
    let hotspot = HOTSPOT.take();
    let open = || hotspot.get_or_init(|| HotSpot::open(jvmti)).as_ref();
    let parameters = Redefiner::get(jvmti).and_then(|redefiner| redefiner.parameters(loaded, open));
    HOTSPOT.set(hotspot);
    match parameters.ok_or(NAMES_UNREADABLE)? {
        parameters if parameters.methods.is_empty() => Ok(None),
        parameters => class.and_then(|class| class.with_parameter_names(&parameters)).map(Some).ok_or(NAMES_UNREADABLE),
    }
}

/// HotSpot takes the methods of a resolved `Throwable` for new constants at every change (JDK-8308762). The pool then
/// outgrows each space that an old version leaves, and the metaspace grows without end. Those of an unresolved twin
/// match, and the merge drops the twin.
fn with_steady_pool(jvmti: Jvmti, bytes: &[u8]) -> Option<Vec<u8>> {
    let is_affected = JAVAS_THAT_REPEAT_THROWABLE.contains(&jvmti.java_version());
    is_affected.then(|| callreel_rewrite::with_separate_member_owner(bytes, "java/lang/Throwable")).flatten()
}

/// Whether a class that the agent leaves as it is must still be handed back as if it had changed.
///
/// HotSpot merges each new constant pool into the old one, and appends every NaN, since none equals another. JDK 21 and
/// later also forget the original bytes of a class that no agent changes, and next time start from the merged pool. Its
/// NaNs would then triple with each recording, until one merge blocked the program for minutes.
fn must_stay_cached(bytes: &[u8]) -> bool {
    callreel_rewrite::has_nan_constant(bytes)
}
