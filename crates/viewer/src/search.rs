//! Which methods a text in the search box stands for. `web/src/names.ts` has the same rule.

use callreel_analysis::text::{Plain, qualified_name, readable_name};
use callreel_model::Method;

use crate::question::{Question, Refusal};

/// Takes a name as the page shows it, with its mark, its parameters and then its package.
#[derive(Clone, PartialEq)]
pub struct Search(String);

impl Search {
    pub fn asked(question: Question) -> Result<Option<Self>, Refusal> {
        Ok(question.optional::<String>("text")?.map(|text| {
            let words = text.split_whitespace().collect::<Vec<_>>().join(" ");
            Self(words.trim_start_matches(['~', '*']).trim_end_matches('…').to_lowercase().replace("::", "."))
        }))
    }

    pub fn matches(&self, method: &Method) -> bool {
        // Otherwise the name of a class would find every method that takes one.
        let name = if self.0.contains('(') {
            let package = method.class.rsplit_once('.').map_or("", |(package, _)| package);
            format!("{} {package}", readable_name(method))
        } else {
            qualified_name(method)
        };
        Plain(&name).to_string().to_lowercase().contains(&self.0)
    }
}
