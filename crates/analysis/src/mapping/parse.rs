//! Reads a mapping file, with the `proguard` crate parsing each line.

use callreel_model::descriptor::of_source_name;
use proguard::{LineMapping, ProguardRecord};

use super::{Class, Mapping, Member};

#[derive(Debug, thiserror::Error)]
pub enum MappingError {
    #[error(
        "line {number} is not part of an R8 or ProGuard mapping: {line:?}. \
         Give the build's mapping.txt, whose lines look like \"com.acme.Order -> a.b:\""
    )]
    Line { number: usize, line: String },
    #[error("it maps no classes. Give the build's mapping.txt")]
    Empty,
}

#[derive(Default)]
struct Parser {
    mapping: Mapping,
    /// The obfuscated name of the class being read.
    class: Option<String>,
    /// The latest method line waits, because the next lines can say more about it.
    pending: Option<(String, Member, Option<LineMapping>)>,
    /// The method that is inlined into the pending one.
    inlined: Option<Member>,
}

impl Mapping {
    pub fn parse(text: &str) -> Result<Self, MappingError> {
        let mut parser = Parser::default();
        let lines =
            text.split('\n').enumerate().flat_map(|(at, line)| line.split('\r').map(move |line| (at + 1, line)));
        for (number, line) in lines {
            // Files joined with `cat` have byte-order marks inside.
            let line = line.trim_start_matches('\u{FEFF}').trim();
            parser.line(line).ok_or_else(|| MappingError::Line { number, line: line.chars().take(80).collect() })?;
        }
        parser.commit_pending();
        if parser.mapping.classes.is_empty() { Err(MappingError::Empty) } else { Ok(parser.mapping) }
    }
}

impl Parser {
    fn line(&mut self, line: &str) -> Option<()> {
        if line.is_empty() || line.starts_with('#') {
            self.comment(line.trim_start_matches('#'));
            return Some(());
        }
        // The parser wants single spaces, and tells members from classes by their indentation.
        let words: Vec<_> = line.split_whitespace().take_while(|word| !word.starts_with('#')).collect();
        let indent = if words.last()?.ends_with(':') { "" } else { " " };
        let line = format!("{indent}{}", words.join(" "));
        match ProguardRecord::try_parse(line.as_bytes()).ok()? {
            ProguardRecord::Class { original, obfuscated } => {
                self.commit_pending();
                self.mapping.classes.insert(obfuscated.into(), Class { original: original.into(), ..Class::default() });
                self.class = Some(obfuscated.into());
            }
            ProguardRecord::Method { ty, original, obfuscated, arguments, original_class, line_mapping } => {
                self.class.as_ref()?;
                if let Some((name, member, lines)) = &mut self.pending {
                    member.is_inlined = name == obfuscated && lines.zip(line_mapping).is_some_and(is_inline_pair);
                }
                self.inlined = self.pending.as_ref().map(|(_, member, _)| member.clone()).filter(|it| it.is_inlined);
                self.commit_pending();
                let parameters: String =
                    arguments.split(',').map(str::trim).filter(|ty| !ty.is_empty()).map(of_source_name).collect();
                let class = original_class.map(Into::into);
                let signature = format!("({parameters}){}", of_source_name(ty));
                let member = Member { class, name: original.into(), signature, ..Member::default() };
                self.pending = Some((obfuscated.into(), member, line_mapping));
            }
            ProguardRecord::Field { original, obfuscated, .. } => {
                self.commit_pending();
                if let Some(class) = self.class.as_ref().and_then(|class| self.mapping.classes.get_mut(class)) {
                    // Fields of different types may share a name.
                    let known = class.fields.entry(obfuscated.into()).or_default();
                    known.extend([if known.is_empty() { "" } else { "|" }, original]);
                }
            }
            _ => self.commit_pending(),
        }
        Some(())
    }

    /// R8 puts facts about the line before into comments, as JSON.
    fn comment(&mut self, text: &str) {
        if let Some(compiler) = text.trim().strip_prefix("compiler:") {
            self.mapping.is_from_r8 = compiler.trim() == "R8";
        }
        let json: serde_json::Value = serde_json::from_str(text).unwrap_or_default();
        let class = self.class.as_ref().and_then(|class| self.mapping.classes.get_mut(class));
        match (json["id"].as_str(), class, &mut self.pending) {
            (Some("sourceFile"), Some(class), _) => {
                self.mapping
                    .sources
                    .extend(json["fileName"].as_str().map(|name| (class.original.clone(), name.into())));
            }
            (Some("com.android.tools.r8.synthesized"), _, Some((_, member, _))) => match self.inlined.take() {
                Some(real) if !real.is_synthetic => {
                    member.shown_signature = real.shown_signature.or(Some(real.signature));
                    member.class = real.class;
                    member.name = real.name;
                }
                _ => member.is_synthetic = true,
            },
            (Some("com.android.tools.r8.residualsignature"), _, Some((_, member, _))) => {
                member.residual = json["signature"].as_str().map(Into::into);
            }
            _ => {}
        }
    }

    /// Files the pending method. A method has a line for each range of its code, and only one of them has its residual.
    fn commit_pending(&mut self) {
        let class = self.class.as_ref().and_then(|class| self.mapping.classes.get_mut(class));
        let (Some(class), Some((name, member, _))) = (class, self.pending.take()) else { return };
        let members = class.members.entry(name).or_default();
        let is_same = |known: &&mut Member| {
            (&known.name, &known.signature, &known.class) == (&member.name, &member.signature, &member.class)
                && (member.residual.is_none() || known.residual.is_none() || known.residual == member.residual)
        };
        match members.iter_mut().rev().find(is_same) {
            Some(known) => {
                known.is_inlined &= member.is_inlined;
                known.residual = known.residual.take().or(member.residual);
            }
            None => members.push(member),
        }
    }
}

/// Neighbouring lines for one range of code are a stack of inlined calls, innermost first.
fn is_inline_pair((inner, outer): (LineMapping, LineMapping)) -> bool {
    (inner.startline, inner.endline) == (outer.startline, outer.endline)
        && inner.endline.is_some_and(|line| line > 0)
        && inner.original_startline.or(outer.original_startline).is_some()
}
