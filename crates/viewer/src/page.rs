//! The built page. `scripts/build-page` makes `web/dist` from `web/src`.

use callreel_loopback::Response;

pub const SCRIPT: &str = include_str!("../web/dist/app.js");
pub const STYLE: &str = include_str!("../web/dist/app.css");

/// Even a fault of ours cannot then make the page reach another server.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src data:; \
                      base-uri 'none'; form-action 'none'; frame-ancestors 'none'";

pub const END: &str = "\n</body>\n</html>\n";

/// All that comes before the scripts.
pub fn start(head: &str) -> String {
    format!(
        "<!doctype html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n\
         <meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n\
         <title>callreel</title>\n<link rel=\"icon\" href=\"data:,\">\n{head}\n\
         <body>\n<noscript>This page needs JavaScript.</noscript>\n<div id=\"app\"></div>\n"
    )
}

pub fn file(path: &str) -> Option<Response> {
    Some(match path {
        "" => {
            let page = start("<link rel=\"stylesheet\" href=\"app.css\">") + "<script src=\"app.js\"></script>" + END;
            Response::ok("text/html; charset=utf-8", page.into_bytes()).header("Content-Security-Policy", POLICY)
        }
        "app.js" => Response::ok("text/javascript; charset=utf-8", SCRIPT.as_bytes()),
        "app.css" => Response::ok("text/css; charset=utf-8", STYLE.as_bytes()),
        _ => return None,
    })
}
