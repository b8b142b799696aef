//! Serves a trace with the page's files read from `web/dist` at each request, so that a change to the page needs only
//! `scripts/build-page` and a reload.
//!
//! usage: cargo run -p callreel-viewer --example develop FILE

use std::path::Path;
use std::{env, fs};

use callreel_analysis::{Filters, Selection};
use callreel_loopback::{Origins, Response, Server};
use callreel_source::{OpenOptions, Trace};
use callreel_viewer::{Document, Viewer};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let path = env::args_os().nth(1).ok_or("name a trace")?;
    let selection = Selection::new(Trace::open(Path::new(&path), OpenOptions::default(), &())?, &Filters::default())?;
    let viewer = Viewer::of(Document::open(&selection, None, &())?);
    let server = Server::bind(0, Origins::Own)?;
    println!("{}", server.url());
    server.run(move |request| {
        let content_type = match request.path.as_str() {
            "app.js" => "text/javascript; charset=utf-8",
            "app.css" => "text/css; charset=utf-8",
            _ => return viewer.answer(request),
        };
        match fs::read(Path::new(env!("CARGO_MANIFEST_DIR")).join("web/dist").join(&request.path)) {
            Ok(bytes) => Response::ok(content_type, bytes),
            Err(error) => Response::error(500, error.to_string()),
        }
    })?;
    Ok(())
}
