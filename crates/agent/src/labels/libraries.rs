//! The methods that get hooks for labels, a row for each. A class is known by its methods, since its supertypes may not
//! be loaded yet.

use callreel_rewrite::{Class, MethodInfo};

use super::task_methods::{self, TaskStep};
use super::test_methods::{self, Framework};
use crate::probe_rules::ClassName;
use crate::untraceable;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Role {
    Http(HttpStep),
    Jdbc(JdbcStep),
    Test(Framework),
    Task(TaskStep),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum HttpStep {
    /// Its first argument is a request, which it serves.
    Serve,
    /// A framework leaves its route there.
    SetAttribute,
    /// Where a request's fields are unknown, these tell what the program is told.
    GetMethod,
    GetPath,
    /// The request goes on after its servlet has returned, until it is dispatched again or completed.
    StartAsync,
    Complete,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum JdbcStep {
    Prepare,
    Bind,
    AddBatch,
    ClearBatch,
    Execute,
    ExecuteBatch,
    Close,
}

struct Row {
    role: Role,
    names: &'static [&'static str],
    /// How its descriptor may start.
    parameters: &'static [&'static str],
    /// A text among its class's constants.
    mentions: &'static str,
    /// Its class also has a method with one of these names, if there are any.
    beside: &'static [&'static str],
}

const SERVLET: &[&str] = &[
    "(Ljavax/servlet/ServletRequest;Ljavax/servlet/ServletResponse;",
    "(Ljakarta/servlet/ServletRequest;Ljakarta/servlet/ServletResponse;",
];
const SQL_OR_NOTHING: &[&str] = &["()", "(Ljava/lang/String;"];
const STATEMENT_METHODS: &[&str] = &["executeQuery", "executeBatch"];

const fn http(step: HttpStep, names: &'static [&'static str], parameters: &'static [&'static str]) -> Row {
    let beside: &[&str] = if matches!(step, HttpStep::Serve) { &[] } else { &["getRequestURI"] };
    Row {
        role: Role::Http(step),
        names,
        parameters,
        mentions: if beside.is_empty() { "(" } else { "/servlet/" },
        beside,
    }
}

const fn jdbc(step: JdbcStep, names: &'static [&'static str], parameters: &'static [&'static str]) -> Row {
    let beside = if matches!(step, JdbcStep::Bind | JdbcStep::Close) { STATEMENT_METHODS } else { &[] };
    Row { role: Role::Jdbc(step), names, parameters, mentions: "java/sql/", beside }
}

const SETTERS: &[&str] = &[
    "setNull",
    "setBoolean",
    "setByte",
    "setShort",
    "setInt",
    "setLong",
    "setFloat",
    "setDouble",
    "setBigDecimal",
    "setString",
    "setNString",
    "setBytes",
    "setDate",
    "setTime",
    "setTimestamp",
    "setObject",
];

const ROWS: [Row; 14] = [
    http(HttpStep::Serve, &["service", "doFilter"], SERVLET),
    http(HttpStep::Serve, &["doFilter"], &["(Lcom/sun/net/httpserver/HttpExchange;)"]),
    http(HttpStep::SetAttribute, &["setAttribute"], &["(Ljava/lang/String;Ljava/lang/Object;)"]),
    http(HttpStep::GetMethod, &["getMethod"], &["()Ljava/lang/String;"]),
    http(HttpStep::GetPath, &["getRequestURI"], &["()Ljava/lang/String;"]),
    http(HttpStep::StartAsync, &["startAsync"], &["("]),
    Row { beside: &["dispatch"], ..http(HttpStep::Complete, &["complete"], &["()V"]) },
    jdbc(JdbcStep::Prepare, &["prepareStatement", "prepareCall"], &["(Ljava/lang/String;"]),
    jdbc(JdbcStep::Bind, SETTERS, &["(I"]),
    jdbc(JdbcStep::AddBatch, &["addBatch"], &["(Ljava/lang/String;)"]),
    jdbc(JdbcStep::ClearBatch, &["clearBatch"], &["()"]),
    jdbc(JdbcStep::Execute, &["execute", "executeQuery", "executeUpdate", "executeLargeUpdate"], SQL_OR_NOTHING),
    jdbc(JdbcStep::ExecuteBatch, &["executeBatch", "executeLargeBatch"], &["()"]),
    jdbc(JdbcStep::Close, &["close"], &["()V"]),
];

/// The only class of the JDK that has one of these rows.
const JDK_SERVER: &str = "com.sun.net.httpserver.Filter$Chain";
pub const CONNECTION: &str = "java.sql.Connection";
pub const STATEMENT: &str = "java.sql.Statement";
/// The loaded classes that may have rows are below these, or are superclasses of such ones.
pub const SUPERTYPES: [&str; 14] = [
    CONNECTION,
    STATEMENT,
    "javax.servlet.Servlet",
    "javax.servlet.Filter",
    "javax.servlet.FilterChain",
    "javax.servlet.ServletRequest",
    "jakarta.servlet.Servlet",
    "jakarta.servlet.Filter",
    "jakarta.servlet.FilterChain",
    "jakarta.servlet.ServletRequest",
    "javax.servlet.AsyncContext",
    "jakarta.servlet.AsyncContext",
    "java.util.concurrent.ThreadPoolExecutor",
    "org.apache.tomcat.util.threads.ThreadPoolExecutor",
];
/// The attributes of a request under which frameworks keep the route that matched.
pub const ROUTE_ATTRIBUTES: [&str; 1] = ["org.springframework.web.servlet.HandlerMapping.bestMatchingPattern"];

impl Role {
    pub fn carries_label(self) -> bool {
        matches!(
            self,
            Self::Http(HttpStep::Serve) | Self::Jdbc(JdbcStep::Execute | JdbcStep::ExecuteBatch) | Self::Test(_)
        )
    }
}

pub fn may_be_in(class: ClassName<'_>) -> bool {
    if class.is_of_jdk { is_named(class.name) } else { !untraceable::is_hidden(class.name) }
}

/// Whether a row names the class, so that it may have hooks whatever its supertypes are.
pub fn is_named(class: &str) -> bool {
    class == JDK_SERVER || task_methods::are_in(class) || test_methods::are_in(class)
}

/// A bridge has none, since the method that it calls has it.
pub fn role_of(name: &str, class: &Class<'_>, method: &MethodInfo<'_>) -> Option<Role> {
    let named = || {
        task_methods::step(name, class, method)
            .map(Role::Task)
            .or_else(|| test_methods::framework(name, method).map(Role::Test))
    };
    // The fields of Tomcat's requests are known, and it calls their getters several times for each.
    let is_getter = |role: &Role| matches!(role, Role::Http(HttpStep::GetMethod | HttpStep::GetPath));
    let is_needed = |role: &Role| !(is_getter(role) && name.starts_with("org.apache.catalina.connector."));
    (!method.is_bridge()).then(|| named().or_else(|| role_by_shape(class, method)))?.filter(is_needed)
}

fn role_by_shape(class: &Class<'_>, method: &MethodInfo<'_>) -> Option<Role> {
    let is_among = |method: &MethodInfo<'_>, names: &[&str]| names.iter().any(|name| method.is_named(name));
    let fits = |row: &&Row| {
        is_among(method, row.names)
            && row.parameters.iter().any(|start| method.descriptor().starts_with(start))
            && (row.beside.is_empty() || class.methods().iter().any(|other| is_among(other, row.beside)))
            && class.mentions(row.mentions)
    };
    ROWS.iter().find(fits).filter(|_| method.has_receiver()).map(|row| row.role)
}
