//! Restores the names that R8 or ProGuard changed.

mod parse;

use callreel_model::Method;
use foldhash::HashMap;

use crate::units::{count, counted};
pub use parse::MappingError;

/// Below this share of matches, the mapping is probably another build's.
const GOOD_FIT_PERCENT: u64 = 90;

/// A `mapping.txt`.
#[derive(Debug, Default)]
pub struct Mapping {
    /// By obfuscated name.
    classes: HashMap<String, Class>,
    /// The source files, by the classes' original names.
    sources: HashMap<String, String>,
    /// R8 changes parameters, and only its later versions say so.
    is_from_r8: bool,
}

#[derive(Debug, Default)]
struct Class {
    original: String,
    /// By obfuscated name.
    members: HashMap<String, Vec<Member>>,
    fields: HashMap<String, String>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
struct Member {
    /// Set if the method was moved here from another class.
    class: Option<String>,
    name: String,
    signature: String,
    /// The obfuscated descriptor, where it does not follow from the original.
    residual: Option<String>,
    /// Its code was inlined into the method that bears the obfuscated name.
    is_inlined: bool,
    /// R8 made it up, and nothing of the program is inlined into it.
    is_synthetic: bool,
    /// For a method that R8 made up around one of the program's, whose name it has here: that one's descriptor.
    shown_signature: Option<String>,
}

/// How the mapping fitted one method.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Fit {
    /// Neither in the mapping nor obfuscated, like the platform's own classes.
    Unrelated,
    Matched,
    Ambiguous,
    ByNameAlone,
    Missing,
}

impl Mapping {
    /// Returns the original names, and sentences on how well the mapping fits.
    pub(crate) fn restore_all<'a>(
        &self,
        methods: impl Iterator<Item = &'a Method> + Clone,
    ) -> (Vec<Method>, Vec<String>) {
        let restore =
            |by_name| methods.clone().map(|method| self.restore(method, by_name)).unzip::<_, _, Vec<_>, Vec<_>>();
        let number = |fits: &[Fit], wanted: Fit| fits.iter().filter(|fit| **fit == wanted).count() as u64;
        let (mut restored, mut fits) = restore(false);
        let matched = number(&fits, Fit::Matched) + number(&fits, Fit::Ambiguous);
        let concerned = matched + number(&fits, Fit::Missing);
        // Guessing with the wrong build's mapping would only give wrong names.
        if self.is_from_r8 && matched < concerned && matched * 2 > concerned {
            (restored, fits) = restore(true);
        }
        let guessed = number(&fits, Fit::ByNameAlone);
        let ambiguous = number(&fits, Fit::Ambiguous);
        let mut warnings = Vec::new();
        if concerned == 0 && !restored.is_empty() {
            warnings
                .push("The mapping fits 0% of this trace: it names none of its classes. Is it this build's?".into());
        } else if (matched + guessed) * 100 < concerned * GOOD_FIT_PERCENT {
            warnings.push(format!(
                "The mapping fits only {}% of the app's methods ({} of {}), so names may be wrong. Is it this build's?",
                matched * 100 / concerned,
                count(matched),
                count(concerned)
            ));
        }
        if guessed > 0 {
            warnings.push(format!("{} matched the mapping by name but not by parameters.", counted(guessed, "method")));
        }
        if ambiguous > 0 {
            let methods = counted(ambiguous, "method");
            warnings.push(format!("The mapping is ambiguous for {methods}; the candidates are joined by |."));
        }
        (restored, warnings)
    }

    /// A class or an array type, named as in source code.
    pub fn restore_class(&self, name: &str) -> String {
        let (element, brackets) = name.split_at(name.trim_end_matches("[]").len());
        self.classes.get(element).map_or(element, |class| &class.original).to_owned() + brackets
    }

    /// A field's name, or a method's if that is known without its parameters. The class has its obfuscated name.
    pub fn restore_member(&self, class: &str, name: &str, is_method: bool) -> Option<String> {
        let class = self.classes.get(class)?;
        if !is_method {
            return class.fields.get(name).cloned();
        }
        let mut names = class.members.get(name)?.iter().filter(|member| !member.is_inlined).map(|member| &member.name);
        names.next().filter(|first| names.all(|other| other == *first)).cloned()
    }

    fn restore(&self, method: &Method, by_name: bool) -> (Method, Fit) {
        let mut restored = Method { signature: self.restore_types(&method.signature), ..method.clone() };
        let Some(class) = self.classes.get(&method.class) else {
            let simple_name = method.class.rsplit('.').next().unwrap_or_default();
            let is_obfuscated = simple_name.len() <= 2 || simple_name.split('$').all(looks_obfuscated);
            return (restored, if is_obfuscated { Fit::Missing } else { Fit::Unrelated });
        };
        restored.class.clone_from(&class.original);
        restored.source = self.sources.get(&class.original).cloned().unwrap_or(restored.source);
        let members = class.members.get(&method.name).map_or(&[][..], Vec::as_slice);
        let mut candidates = by_signature(members, method, &restored.signature);
        let mut fit = Fit::Matched;
        if candidates.is_empty() && by_name {
            candidates = members.iter().filter(|member| !member.is_inlined && member.residual.is_none()).collect();
            fit = Fit::ByNameAlone;
        }
        if candidates.iter().any(|member| !member.is_synthetic) {
            candidates.retain(|member| !member.is_synthetic);
        }
        match candidates[..] {
            // A mapping need not list a method that keeps its name.
            [] => (
                restored,
                if looks_obfuscated(&method.name) || !members.is_empty() { Fit::Missing } else { Fit::Matched },
            ),
            [only] => {
                if let Some(home) = only.class.as_ref().filter(|home| **home != restored.class && !only.is_synthetic) {
                    restored.class.clone_from(home);
                    restored.source = self.sources.get(home).cloned().unwrap_or_default();
                }
                let signature = only.shown_signature.as_ref().unwrap_or(&only.signature).clone();
                (Method { name: only.name.clone(), signature, ..restored }, fit)
            }
            _ => {
                let mut names: Vec<_> = candidates.iter().map(|member| member.qualified_name()).collect();
                names.sort_unstable();
                names.dedup();
                let fit = if fit == Fit::Matched && names.len() > 1 { Fit::Ambiguous } else { fit };
                (Method { name: names.join("|"), ..restored }, fit)
            }
        }
    }

    fn restore_types(&self, descriptor: &str) -> String {
        let mut restored = String::new();
        let mut rest = descriptor;
        while let Some((before, (class, after))) = rest.split_once('L').and_then(|(a, b)| Some((a, b.split_once(';')?)))
        {
            let original = self.classes.get(&class.replace('/', ".")).map(|class| class.original.replace('.', "/"));
            restored.extend([before, "L", original.as_deref().unwrap_or(class), ";"]);
            rest = after;
        }
        restored + rest
    }
}

impl Member {
    fn qualified_name(&self) -> String {
        self.class.as_ref().map_or_else(|| self.name.clone(), |class| format!("{class}.{}", self.name))
    }
}

/// The members that pass the strictest test that any passes. `signature` has its original types.
fn by_signature<'a>(members: &'a [Member], method: &Method, signature: &str) -> Vec<&'a Member> {
    let parameters = |descriptor: &'_ str| descriptor.split_once(')').map(|(parameters, _)| parameters.to_owned());
    let is_same =
        |member: &Member| member.residual.as_ref().map_or(member.signature == signature, |it| *it == method.signature);
    let tests: [&dyn Fn(&Member) -> bool; 4] = [
        &|member| !member.is_inlined && is_same(member),
        // Two overloads on one line look like inlining.
        &is_same,
        &|member| {
            !member.is_inlined && member.residual.is_none() && parameters(&member.signature) == parameters(signature)
        },
        &|member| !member.is_inlined && signature.is_empty(),
    ];
    let mut passing = tests.into_iter().map(|test| members.iter().filter(|member| test(member)).collect::<Vec<_>>());
    passing.find(|members| !members.is_empty()).unwrap_or_default()
}

/// Obfuscators count `a` to `z`, then `aa` or `a0` and so on.
fn looks_obfuscated(name: &str) -> bool {
    name.len() <= 2 || (name.len() == 3 && name.ends_with(|c: char| c.is_ascii_digit()))
}
