//! Reads a request's method and target from the fields of its server's classes. Their getters would be traced.

use crate::jvm::Instance;

/// In characters. What lies beyond would be cut from a label anyway.
pub const LONGEST_PART: usize = 4 << 10;
const MOST_WRAPPERS: usize = 32;

/// Each part has its paths, one for each range of versions.
struct Server {
    classes: &'static [&'static str],
    method: &'static [&'static str],
    path: &'static [&'static str],
    query: &'static [&'static str],
    /// A number that tells the requests apart for which one object is used, by its owner's path and its name.
    serial: &'static [(&'static str, &'static str)],
}

const SERVERS: [Server; 4] = [
    Server {
        classes: &["org.apache.catalina.connector.Request"],
        method: &["coyoteRequest.method", "coyoteRequest.methodMB"],
        path: &["coyoteRequest.uriMB"],
        query: &["coyoteRequest.queryMB"],
        serial: &[("coyoteRequest", "startTimeNanos"), ("coyoteRequest", "startTime")],
    },
    Server {
        classes: &["org.eclipse.jetty.server.Request"],
        method: &["_metaData._method"],
        path: &["_metaData._uri._path"],
        query: &["_metaData._uri._query"],
        serial: &[("_channel._requests", "value")],
    },
    Server {
        classes: &["sun.net.httpserver.HttpExchangeImpl", "sun.net.httpserver.HttpsExchangeImpl"],
        method: &["impl.method"],
        path: &["impl.uri.path"],
        query: &["impl.uri.query"],
        serial: &[],
    },
    Server {
        classes: &["org.springframework.mock.web.MockHttpServletRequest"],
        method: &["method"],
        path: &["requestURI"],
        query: &["queryString"],
        serial: &[],
    },
];
const DISPATCHER_TYPES: [&str; 3] = ["dispatcherType", "internalDispatcherType", "_dispatcherType"];
/// From an `AsyncContext` to its request.
const OF_CONTEXT: [&str; 4] = ["request", "_channel._request", "_state._channel._request", "servletRequest"];

#[derive(Default)]
pub struct Request {
    /// The same for all its dispatches and wrappers.
    pub identity: i32,
    pub method: Option<String>,
    /// As it was sent.
    pub path: Option<String>,
    pub query: Option<String>,
    pub dispatch: Dispatch,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Dispatch {
    #[default]
    First,
    /// An asynchronous request goes on.
    Resumed,
    ErrorPage,
}

/// From the outermost wrapper inwards. The servlet API's wrappers and Tomcat's facade both call it `request`.
fn layers(request: Instance<'_>) -> impl Iterator<Item = Instance<'_>> {
    std::iter::successors(Some(request), |outer| outer.declared_at("request")).take(MOST_WRAPPERS)
}

/// `None` for a container whose fields are unknown.
pub fn of_context(context: &Instance<'_>) -> Option<Request> {
    Some(read(OF_CONTEXT.iter().find_map(|path| context.object_at(path))?, false))
}

pub fn read(request: Instance<'_>, with_query: bool) -> Request {
    let mut dispatch = None;
    let mut innermost = None;
    for layer in layers(request) {
        dispatch = dispatch.or_else(|| dispatch_of(&layer));
        if let Some(server) = SERVERS.iter().find(|server| server.classes.iter().any(|class| layer.class.is_a(class))) {
            let part = |paths: &[&str]| paths.iter().find_map(|path| text_of(&layer.declared_at(path)?));
            let serial =
                server.serial.iter().find_map(|(owner, name)| layer.declared_at(owner)?.integer_at(name)).unwrap_or(0);
            return Request {
                identity: layer.identity_hash() ^ serial as i32,
                method: part(server.method),
                path: part(server.path),
                query: with_query.then(|| part(server.query)).flatten(),
                dispatch: dispatch.unwrap_or_default(),
            };
        }
        innermost = Some(layer);
    }
    let identity = innermost.map_or(0, |innermost| innermost.identity_hash());
    Request { identity, dispatch: dispatch.unwrap_or_default(), ..Request::default() }
}

fn dispatch_of(request: &Instance<'_>) -> Option<Dispatch> {
    let constant = DISPATCHER_TYPES.iter().find_map(|field| request.declared_at(field))?;
    // The servlet API fixes the order of its constants.
    Some(match constant.integer_at("ordinal")? {
        3 => Dispatch::Resumed,
        4 => Dispatch::ErrorPage,
        _ => Dispatch::First,
    })
}

/// Of a `String`, or of Tomcat's `MessageBytes`.
fn text_of(part: &Instance<'_>) -> Option<String> {
    const AS_BYTES: i64 = 2;
    if let Some((text, _)) = part.text(LONGEST_PART) {
        return Some(text);
    } else if part.integer_at("type")? != AS_BYTES {
        return Some(part.declared_at("strValue")?.text(LONGEST_PART)?.0);
    }
    let chunk = part.declared_at("byteC")?;
    let start = chunk.integer_at("start")?;
    let count = (chunk.integer_at("end")? - start).min(LONGEST_PART as i64);
    Some(String::from_utf8_lossy(&chunk.declared_at("buff")?.bytes(start as i32, count as i32)?).into_owned())
}
