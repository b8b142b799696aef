//! The methods that get hooks for labels, a row for each. A class is known by its methods, since its supertypes may not
//! be loaded yet.

use callreel_rewrite::{Class, MethodInfo};

use crate::probe_rules::ClassName;
use crate::untraceable;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Role {
    Http(HttpStep),
    Jdbc(JdbcStep),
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

const ROWS: [Row; 12] = [
    http(HttpStep::Serve, &["service", "doFilter"], SERVLET),
    http(HttpStep::Serve, &["doFilter"], &["(Lcom/sun/net/httpserver/HttpExchange;)"]),
    http(HttpStep::SetAttribute, &["setAttribute"], &["(Ljava/lang/String;Ljava/lang/Object;)"]),
    http(HttpStep::GetMethod, &["getMethod"], &["()Ljava/lang/String;"]),
    http(HttpStep::GetPath, &["getRequestURI"], &["()Ljava/lang/String;"]),
    jdbc(JdbcStep::Prepare, &["prepareStatement", "prepareCall"], &["(Ljava/lang/String;"]),
    jdbc(JdbcStep::Bind, SETTERS, &["(I"]),
    jdbc(JdbcStep::AddBatch, &["addBatch"], &["(Ljava/lang/String;)"]),
    jdbc(JdbcStep::ClearBatch, &["clearBatch"], &["()"]),
    jdbc(JdbcStep::Execute, &["execute", "executeQuery", "executeUpdate", "executeLargeUpdate"], SQL_OR_NOTHING),
    jdbc(JdbcStep::ExecuteBatch, &["executeBatch", "executeLargeBatch"], &["()"]),
    jdbc(JdbcStep::Close, &["close"], &["()V"]),
];

/// The only class of the JDK that has a row.
pub const JDK_SERVER: &str = "com.sun.net.httpserver.Filter$Chain";
pub const CONNECTION: &str = "java.sql.Connection";
pub const STATEMENT: &str = "java.sql.Statement";
/// The loaded classes that may have rows are below these, or are superclasses of such ones.
pub const SUPERTYPES: [&str; 10] = [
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
];
/// The attributes of a request under which frameworks keep the route that matched.
pub const ROUTE_ATTRIBUTES: [&str; 1] = ["org.springframework.web.servlet.HandlerMapping.bestMatchingPattern"];

impl Role {
    pub fn carries_label(self) -> bool {
        matches!(self, Self::Http(HttpStep::Serve) | Self::Jdbc(JdbcStep::Execute | JdbcStep::ExecuteBatch))
    }
}

pub fn may_be_in(class: ClassName<'_>) -> bool {
    class.name == JDK_SERVER || !class.is_of_jdk && !untraceable::is_hidden(class.name)
}

/// A bridge has none, since the method that it calls has it.
pub fn role_of(class: &Class<'_>, method: &MethodInfo<'_>) -> Option<Role> {
    let is_among = |method: &MethodInfo<'_>, names: &[&str]| names.iter().any(|name| method.is_named(name));
    let fits = |row: &&Row| {
        is_among(method, row.names)
            && row.parameters.iter().any(|start| method.descriptor().starts_with(start))
            && (row.beside.is_empty() || class.methods().iter().any(|other| is_among(other, row.beside)))
            && class.mentions(row.mentions)
    };
    ROWS.iter().find(fits).filter(|_| method.has_receiver() && !method.is_bridge()).map(|row| row.role)
}
