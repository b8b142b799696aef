//! Labels one run of a test.

use callreel_model::MethodId;
use callreel_model::note::{Label, LabelKind};
use callreel_recorder::ThreadRecorder;
use callreel_recorder::raw::{Attachment, Scope};

use super::sites::Site;
use super::values_of_call::Arguments;
use crate::labels::test_methods::{self, Framework};
use crate::scopes::{self, OpenLabel, Purpose, Scopes};

/// The local references that reading its name may make.
const MOST_REFERENCES: usize = 64;

/// With whether the recorder has been told of it.
pub fn begin(
    framework: Framework,
    site: &Site,
    arguments: &Arguments<'_>,
    recorder: &mut ThreadRecorder,
    scopes: &mut Scopes,
) -> Option<(Purpose, bool)> {
    arguments.objects.jni.expect_references(MOST_REFERENCES);
    let (text, display) =
        test_methods::name(framework, arguments.this()?, |position| arguments.object(site, position))?;
    let label = Label {
        raw: display.filter(|_| site.keeps_raw),
        method: Some(MethodId(site.method.into())),
        hides_outer: scopes.labels().next().is_some(),
        number: scopes::next_number(),
        ..Label::new(LabelKind::Test, text.into())
    };
    recorder.attach(Attachment::Begin(Some(Scope::Label(label.clone()))));
    Some((Purpose::Test(OpenLabel::new(label)), true))
}
