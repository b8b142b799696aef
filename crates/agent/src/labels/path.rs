//! The text of an `http` label: a path in which each segment that could be an id or a secret is `{id}`.

use crate::values::is_secret;

const ID: &str = "{id}";
const MOST_SEGMENTS: usize = 16;
const LONGEST_SEGMENT: usize = 40;
const LONGEST_WORD: usize = 16;
/// What follows one of these is a secret however it looks, as it is after a secret's own name.
const BEFORE_SECRETS: [&str; 9] =
    ["reset", "verify", "confirm", "activate", "invite", "unsubscribe", "key", "keys", "sessions"];
/// Except for these.
const AFTER_SECRETS: [&str; 16] = [
    "login",
    "logout",
    "register",
    "refresh",
    "revoke",
    "reset",
    "change",
    "forgot",
    "callback",
    "authorize",
    "new",
    "me",
    "email",
    "token",
    "password",
    "status",
];
const METHODS: [&str; 7] = ["GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"];
const WORDS_WITH_DIGITS: [&str; 8] = ["oauth2", "saml2", "s3", "i18n", "h2", "2fa", "b2b", "log4j"];

pub fn label(method: Option<&str>, path: Option<&str>) -> String {
    let is_method = |method: &&str| method.len() <= 12 && method.bytes().all(|byte| byte.is_ascii_uppercase());
    [method.filter(is_method).unwrap_or("HTTP"), " ", path.unwrap_or("(unknown path)")].concat()
}

pub fn of_path(path: &str) -> String {
    scrubbed(path.split(['?', '#']).next().unwrap_or_default(), false)
}

/// A framework with no route for a request may give the path itself, so only a route with a variable is trusted.
pub fn of_route(route: &str) -> String {
    if route.contains(['{', '*']) { route.to_owned() } else { scrubbed(route, true) }
}

/// Some servers name a thread after the request that it serves.
pub fn in_thread_name(name: &str) -> String {
    let mut follows_method = false;
    let word = |word: &str| {
        let is_target = std::mem::replace(&mut follows_method, METHODS.contains(&word));
        match word.split_once('?') {
            _ if is_target && word.contains('/') => of_path(word),
            Some((before, _)) if before.contains('/') => before.to_owned(),
            _ => word.to_owned(),
        }
    };
    name.split(' ').map(word).collect::<Vec<_>>().join(" ")
}

fn scrubbed(path: &str, is_route: bool) -> String {
    let mut segments = path.split('/').map(|segment| segment.split(';').next().unwrap_or_default());
    let mut kept = Vec::new();
    let mut hides_next = false;
    for segment in segments.by_ref().take(MOST_SEGMENTS) {
        let is_hidden = hides_next && !is_route && !AFTER_SECRETS.contains(&segment);
        let is_kept = segment.is_empty() || !is_hidden && is_name(segment);
        kept.push(if is_kept { segment } else { ID });
        hides_next = is_kept && (BEFORE_SECRETS.contains(&segment) || segment != "auth" && is_secret(segment));
    }
    kept.extend(segments.next().map(|_| "…"));
    kept.join("/")
}

fn is_name(segment: &str) -> bool {
    let is_version = |text: &str| {
        text.strip_prefix('v').is_some_and(|number| {
            (1..=4).contains(&number.len())
                && number.split('.').all(|part| part.len() <= 2 && part.parse::<u8>().is_ok())
        })
    };
    let is_known = |part: &str| is_version(part) || WORDS_WITH_DIGITS.contains(&part);
    segment == "*"
        || is_version(segment)
        || segment.len() <= LONGEST_SEGMENT
            && segment.split(['-', '_', '.']).all(|part| is_known(part) || are_words(part))
}

/// Whether it could be words of a language, in lower or camel case.
fn are_words(text: &str) -> bool {
    let is_hexadecimal = text.len() >= 8 && text.bytes().all(|byte| byte.is_ascii_hexdigit());
    let is_word = |word: &[u8]| {
        let longest_run = word.split(|letter| b"aeiouyAEIOUY".contains(letter)).map(<[u8]>::len).max().unwrap_or(0);
        let is_too_short = word.len() < text.len() && word.len() < 2;
        word.len() <= LONGEST_WORD && longest_run <= 5 && !is_too_short
    };
    let words = || text.as_bytes().chunk_by(|_, next| !next.is_ascii_uppercase());
    // Random letters of both cases make many short words.
    let is_choppy = words().count() > 2 && 3 * words().count() > text.len();
    text.bytes().all(|byte| byte.is_ascii_alphabetic()) && !is_hexadecimal && words().all(is_word) && !is_choppy
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_stay() {
        for path in [
            "/",
            "/api/v1/order-lines/",
            "/v2.1/getOrderById",
            "/static/main.css",
            "/.well-known/oauth2/token",
            "/auth/login",
            "/password/reset",
            "/OrderServlet",
            "/a/b",
        ] {
            assert_eq!(of_path(path), path);
        }
    }

    #[test]
    fn whatever_could_be_an_id_or_a_secret_goes() {
        for segment in [
            "42",
            "3f2c9a1e-7b44-4c1d-9e0a-5d6f7a8b9c0d",
            "hunter2",
            "SECRET",
            "deadbeefcafe",
            "ann@example.org",
            "xKqPzLmWvB",
            "aBcDeFgH",
            "caf%C3%A9",
            "qwrtzpsdf",
            "averyveryverylongword",
            "<script>",
            "v12345",
            "é",
        ] {
            assert_eq!(of_path(&format!("/carts/{segment}/items")), "/carts/{id}/items", "{segment}");
        }
        assert_eq!(of_path("/reset/swordfish/token/opensesame"), "/reset/{id}/token/{id}");
        assert_eq!(of_path("/cart;jsessionid=abc?key=swordfish#top"), "/cart");
        assert_eq!(of_path(&"/a".repeat(99)), "/a".repeat(15) + "/…");
    }

    #[test]
    fn a_threads_name_loses_only_what_is_a_requests() {
        assert_eq!(in_thread_name("dw-23 - GET /carts/42?key=swordfish"), "dw-23 - GET /carts/{id}");
        assert_eq!(in_thread_name("exec-1 url: /cart?key=swordfish done"), "exec-1 url: /cart done");
        for name in ["Transport: tcp:///10.0.0.1:61616@5000", "what?  GET 42", ""] {
            assert_eq!(in_thread_name(name), name);
        }
    }

    #[test]
    fn a_route_without_a_variable_may_be_a_path() {
        assert_eq!(of_route("/v1/carts/{cart:\\d+}/**"), "/v1/carts/{cart:\\d+}/**");
        assert_eq!(of_route("/carts/42"), "/carts/{id}");
        assert_eq!(label(Some("s3cret"), None), "HTTP (unknown path)");
    }
}
