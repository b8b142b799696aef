//! Labels an execution of a statement, once however many pools and proxies pass it on.
//!
//! The outermost call of each step does the work. Those inside it only tell which driver it is, and may have the text.

use std::sync::LazyLock;
use std::sync::atomic::Ordering::Relaxed;

use callreel_model::MethodId;
use callreel_model::note::{Label, LabelKind};
use callreel_recorder::ThreadRecorder;
use callreel_recorder::raw::{Attachment, Scope, lock};

use super::sites::Site;
use super::values_of_call::{Arguments, Ending};
use crate::jvm::{Instance, Value};
use crate::labels::libraries::{CONNECTION, JdbcStep, STATEMENT};
use crate::labels::sql::{self, Dialect, LONGEST_STATEMENT};
use crate::labels::statements::{State, Statements, Text, text_in_fields};
use crate::labels::{recent_sql, shortened};
use crate::scopes::{JdbcCall, Purpose, Scopes};
use crate::values::{Json, MOST_REFERENCES};

const UNKNOWN_TEXT: &str = "(prepared before recording began)";

static STATEMENTS: LazyLock<Statements> = LazyLock::new(Statements::default);

pub fn forget_statements() {
    STATEMENTS.clear();
    recent_sql::clear();
}

/// Only the outermost wrapper of a statement is known. One that is missed here is forgotten once it is collected.
pub fn close(site: &Site, arguments: &Arguments<'_>) {
    const MOST_MISSES: u32 = 1_000;
    const TRY_AGAIN_AFTER: u32 = 64;
    let misses = site.misses.load(Relaxed);
    let is_tried = misses < MOST_MISSES || misses.is_multiple_of(TRY_AGAIN_AFTER);
    let is_known =
        is_tried && arguments.receiver.is_some_and(|statement| STATEMENTS.remove(arguments.objects, statement));
    if !is_known || misses > 0 {
        site.misses.store(if is_known { 0 } else { misses.wrapping_add(1) }, Relaxed);
    }
}

/// With whether the recorder has been told of it.
pub fn begin(
    step: JdbcStep,
    site: &Site,
    arguments: &Arguments<'_>,
    recorder: &mut ThreadRecorder,
    scopes: &mut Scopes,
) -> Option<(Purpose, bool)> {
    if let Some((depth, outer)) = scopes.find(|it| if let Purpose::Jdbc(call) = it { Some(call) } else { None }) {
        pass_on(outer, depth, step, site, arguments, recorder);
        return None;
    }
    let this =
        arguments.this().filter(|it| it.class.is_a(if step == JdbcStep::Prepare { CONNECTION } else { STATEMENT }))?;
    let sql = (step != JdbcStep::Bind).then(|| given_sql(site, arguments)).flatten();
    let mut call = JdbcCall { step, sql, dialect: site.dialect, statement: None, label: None, lacks_text: false };
    match step {
        JdbcStep::Bind => _ = bind(&this, site, arguments),
        JdbcStep::AddBatch => call.statement = STATEMENTS.find_or_add(&this),
        JdbcStep::ClearBatch => _ = STATEMENTS.find(&this).map(|statement| lock(&statement.state).take_batch()),
        JdbcStep::Execute | JdbcStep::ExecuteBatch => {
            call.label = Some(label(&mut call, &this, site));
            recorder.attach(Attachment::Begin(call.label.clone().map(Scope::Label)));
        }
        JdbcStep::Prepare | JdbcStep::Close => {}
    }
    let is_attached = call.label.is_some();
    Some((Purpose::Jdbc(call), is_attached))
}

fn given_sql(site: &Site, arguments: &Arguments<'_>) -> Option<(String, bool)> {
    arguments.text(site, 0, LONGEST_STATEMENT)
}

fn text(call: &JdbcCall, site: &Site) -> Option<Text> {
    let (sql, is_cut) = call.sql.as_ref()?;
    let raw = site.keeps_raw.then(|| shortened(sql.clone()));
    Some(Text { normalised: recent_sql::normalised(sql, *is_cut, call.dialect), raw })
}

fn bind(statement: &Instance<'_>, site: &Site, arguments: &Arguments<'_>) -> Option<()> {
    let Value::Integer(position) = arguments.get(site, 0)? else { return None };
    arguments.objects.jni.expect_references(MOST_REFERENCES);
    let json = if site.binds_null { "null".to_owned() } else { Json::of(arguments.get(site, 1), 1) };
    lock(&STATEMENTS.find_or_add(statement)?.state).bind(position, json);
    Some(())
}

fn label(call: &mut JdbcCall, statement: &Instance<'_>, site: &Site) -> Label {
    let mut known = None;
    if call.sql.is_none() {
        call.statement = STATEMENTS.find(statement);
        known = call.statement.as_ref().and_then(|statement| {
            let mut state = lock(&statement.state);
            (call.step == JdbcStep::ExecuteBatch)
                .then(|| state.take_batch())
                .flatten()
                .or_else(|| state.prepared.clone())
        });
        call.sql = known.is_none().then(|| text_in_fields(statement)).flatten();
    }
    // A plain statement that has no text has an empty batch.
    call.lacks_text = known.is_none() && call.sql.is_none() && statement.class.is_a("java.sql.PreparedStatement");
    let missing = || Text { normalised: if call.lacks_text { UNKNOWN_TEXT } else { "" }.into(), raw: None };
    let text = known.or_else(|| text(call, site)).unwrap_or_else(missing);
    label_with(text, call, Some(MethodId(site.method.into())))
}

fn label_with(Text { normalised, raw }: Text, call: &JdbcCall, method: Option<MethodId>) -> Label {
    let bound = || call.statement.as_ref().map(|statement| lock(&statement.state).bound_values()).unwrap_or_default();
    Label { raw: raw.map(|raw| shortened(raw + &bound())), method, ..Label::new(LabelKind::Sql, normalised) }
}

fn pass_on(
    outer: &mut JdbcCall,
    depth: usize,
    step: JdbcStep,
    site: &Site,
    arguments: &Arguments<'_>,
    recorder: &mut ThreadRecorder,
) -> Option<()> {
    let mut is_text_new = false;
    if step == outer.step && site.dialect != Dialect::Unknown && outer.dialect == Dialect::Unknown {
        outer.dialect = site.dialect;
        is_text_new = outer.sql.as_ref().is_some_and(|(sql, _)| sql::depends_on_dialect(sql));
    }
    if step == outer.step && outer.lacks_text {
        outer.sql = given_sql(site, arguments).or_else(|| text_in_fields(&arguments.this()?));
        outer.lacks_text = outer.sql.is_none();
        is_text_new = !outer.lacks_text;
    }
    let method = outer.label.as_ref().filter(|_| is_text_new)?.method;
    let label = label_with(text(outer, site)?, outer, method);
    recorder.attach(Attachment::Amend(depth, Scope::Label(label.clone())));
    outer.label = Some(label);
    Some(())
}

/// `ending` is `None` if no hook has seen it. Drivers test a connection with an empty statement, which gets no label.
pub fn end(call: JdbcCall, site: &Site, ending: Option<&Ending<'_>>) -> Option<Label> {
    let ending = ending.filter(|ending| !ending.threw);
    match (call.step, ending) {
        (JdbcStep::Prepare, Some(ending)) => {
            let statement = STATEMENTS.find_or_add(ending.result(site)?.object()?)?;
            let prepared = text(&call, site);
            *lock(&statement.state) = State::of(prepared);
        }
        (JdbcStep::AddBatch, Some(_)) => {
            let added = text(&call, site)?;
            lock(&call.statement.as_ref()?.state).add_to_batch(added);
        }
        _ => {}
    }
    call.label.filter(|label| !label.text.is_empty())
}
