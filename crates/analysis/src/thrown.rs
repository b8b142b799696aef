//! Exceptions by their class, and by the innermost method with probes when they were thrown.

use std::cmp::Reverse;
use std::sync::Arc;

use callreel_model::Method;
use callreel_model::note::Thrown;
use callreel_source::SourceError;
use foldhash::HashMap;

use crate::Selection;

#[derive(Clone, Debug, Default)]
pub struct ThrownFigures {
    pub class: String,
    pub site: Option<Arc<Method>>,
    pub count: u64,
    /// That of one of them, if the trace has messages.
    pub message: Option<String>,
}

/// Sums any number of selections by name. The overloads of a method are one site.
#[derive(Default)]
pub struct ThrownSums(HashMap<[String; 3], ThrownFigures>);

impl ThrownSums {
    pub fn add(&mut self, selection: &Selection) -> Result<(), SourceError> {
        let mut found = indexmap::IndexMap::<_, (u64, Option<String>), foldhash::fast::RandomState>::default();
        for thrown in selection.all_kept::<Thrown>() {
            let Thrown { class, site, count, message, .. } = thrown?;
            let (sum, _) = found.entry((class, site)).or_insert((0, message));
            *sum = sum.saturating_add(count);
        }
        for ((class, site), (count, message)) in found {
            let class = selection.restored_class(&class);
            let site = site.and_then(|id| selection.noted_method(id)).map(|site| selection.method(site).clone());
            let [site_class, site_name] =
                site.as_ref().map(|it| [it.class.clone(), it.name.clone()]).unwrap_or_default();
            let sum = self.0.entry([class.clone(), site_class, site_name]).or_insert(ThrownFigures {
                class,
                site,
                count: 0,
                message,
            });
            sum.count = sum.count.saturating_add(count);
        }
        Ok(())
    }

    /// The most frequent first.
    pub fn rows(&self) -> Vec<&ThrownFigures> {
        let mut rows: Vec<_> = self.0.values().collect();
        rows.sort_unstable_by_key(|row| (Reverse(row.count), &row.class, &row.site));
        rows
    }
}

impl Selection {
    pub fn restored_class(&self, class: &str) -> String {
        self.filters().mapping.as_ref().map_or_else(|| class.to_owned(), |mapping| mapping.restore_class(class))
    }
}
