//! The type of the answer to each of the page's questions. A test keeps `web/src/answers.ts` in step with them.

use callreel_analysis::views::jit::InstructionRow;
use callreel_analysis::views::labels::{RequestRow, StatementRow};
use callreel_analysis::views::methods::MethodRow;
use callreel_heap::Branch;
use callreel_loopback::Response;

use serde::Serialize;

use ts_rs::TS;

use crate::document::calls::{Call, Matches};
use crate::document::carried::{Carried, HeldLock};
use crate::document::overview::Threads;
use crate::document::request::RequestPicture;
use crate::heap::{HeapObject, HeapOverview, HeapValue};
use crate::live::{ClassRow, LiveStatus};
use crate::question::Refusal;
use crate::replies::allocations::AllocationTables;
use crate::replies::code::CompiledRow;
use crate::replies::findings::{Changes, DiffRow, Explained, WhySlow};
use crate::replies::labels::LabelTable;
use crate::replies::methods::{EdgeRow, HistogramRow};
use crate::replies::overview::Session;
use crate::replies::own_time::OwnTime;
use crate::replies::tree::Tree;
use crate::replies::{Listed, OfMethod, with_plain_text};

macro_rules! answers {
    ($($(#[$attribute:meta])* $variant:ident($type:ty) for $($question:ident),+;)*) => {
        #[derive(Serialize)]
        #[serde(untagged)]
        #[expect(clippy::large_enum_variant, reason = "there is one at a time")]
        pub enum Answer<'a> {
            $($(#[$attribute])* $variant($type),)*
        }

        #[cfg(test)]
        #[derive(TS)]
        #[ts(rename_all = "camelCase")]
        #[expect(dead_code, reason = "only its type is used")]
        struct Answers<'a> {
            $($($question: $type,)+)*
        }
    };
}

answers! {
    Session(Session<'a>) for session;
    Progress(Progress) for progress;
    Threads(Threads) for threads;
    Call(Option<Call>) for call, search, neighbour, unwound;
    Matches(Matches) for matches;
    OwnTime(Option<OwnTime>) for own_time;
    Methods(Listed<OfMethod<MethodRow<'a>>>) for methods, spreads;
    Tree(Tree<'a>) for tree;
    Edges(Vec<EdgeRow<'a>>) for edges;
    Histograms(Vec<HistogramRow<'a>>) for histograms;
    Allocations(AllocationTables) for allocations;
    Requests(LabelTable<RequestRow<'a>>) for requests, tests;
    RequestPicture(RequestPicture) for request;
    Statements(LabelTable<StatementRow<'a>>) for sql;
    Carried(Option<Carried>) for carried;
    HeldLocks(Vec<HeldLock>) for locks;
    Compiled(Vec<CompiledRow<'a>>) for compiled;
    Disassembly(Option<Vec<InstructionRow>>) for disassembly;
    #[serde(serialize_with = "with_plain_text")]
    Explained(&'a Explained) for explain;
    #[serde(serialize_with = "with_plain_text")]
    WhySlow(&'a WhySlow) for slowest;
    #[serde(serialize_with = "with_plain_text")]
    Changes(Changes<'a>) for diff;
    DiffPaths(&'a Listed<DiffRow>) for diff_paths;
    Live(LiveStatus) for live, start, stop, snapshot, tick;
    Classes(Vec<ClassRow>) for classes;
    #[serde(serialize_with = "with_plain_text")]
    Heap(&'a HeapOverview) for heap;
    #[serde(serialize_with = "with_plain_text")]
    Branches(&'a Vec<Branch>) for branches;
    #[serde(serialize_with = "with_plain_text")]
    Instances(Vec<HeapValue>) for instances;
    #[serde(serialize_with = "with_plain_text")]
    Object(HeapObject) for object;
}

#[derive(Serialize, TS)]
#[serde(rename_all = "camelCase")]
pub struct Progress {
    /// How far the running pass is, from 0 to 1.
    pub pass: Option<f64>,
    pub is_indexed: bool,
}

impl Answer<'_> {
    pub fn send(self) -> Result<Response, Refusal> {
        let json = serde_json::to_vec(&self).map_err(|error| Refusal { status: 500, message: error.to_string() })?;
        Ok(Response::json(json))
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use ts_rs::{Config, TypeVisitor};

    use super::*;

    /// By name.
    struct Declarations(Config, BTreeMap<String, String>);

    impl TypeVisitor for Declarations {
        fn visit<T: TS + 'static + ?Sized>(&mut self) {
            let Self(config, declarations) = self;
            if T::output_path().is_some() && !declarations.contains_key(&T::ident(config)) {
                let text = format!("\n{}export {}\n", T::docs().unwrap_or_default(), T::decl(config));
                declarations.insert(T::ident(config), text);
                T::visit_dependencies(self);
            }
        }
    }

    #[test]
    fn the_pages_types_are_those_of_the_answers() {
        let mut declarations = Declarations(Config::new().with_large_int("number"), BTreeMap::new());
        declarations.visit::<Answers>();
        let head = "// Generated from the types in ../../src/answers.rs. Do not edit.\n".to_owned();
        let all = declarations.1.into_values().fold(head, |all, one| all + &one);
        let expected: String = all.lines().map(|line| line.trim_end().to_owned() + "\n").collect();
        let path = concat!(env!("CARGO_MANIFEST_DIR"), "/web/src/answers.ts");
        if std::env::var_os("CALLREEL_WRITE_TYPES").is_some() {
            std::fs::write(path, &expected).unwrap();
        }
        assert!(std::fs::read_to_string(path).unwrap() == expected, "run this test with CALLREEL_WRITE_TYPES=1");
    }
}
