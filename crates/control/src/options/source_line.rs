//! A line of a source file, as in `Order.java:42` or `com/acme/Order.java:42`.

use std::fmt;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SourceLine {
    /// The last may be the end of a package's name. Those before it, such as `src/main/java`, mean nothing.
    folders: Vec<String>,
    pub file: String,
    pub line: u32,
}

impl SourceLine {
    /// `None` for a text of another form.
    pub fn parse(text: &str) -> Option<Self> {
        let (path, line) = text.rsplit_once(':')?;
        let mut folders: Vec<_> = path.trim().split(['/', '\\']).map(str::to_owned).collect();
        let file = folders.pop()?;
        let (_, ending) =
            file.rsplit_once('.').filter(|(stem, _)| !stem.is_empty() && !stem.contains(['.', ':', '*']))?;
        let is_file = !ending.is_empty() && ending.bytes().all(|letter| letter.is_ascii_lowercase());
        Some(Self { folders, line: line.trim().parse().ok().filter(|_| is_file)?, file })
    }

    /// Whether a class of that name may come from its folder.
    pub fn may_hold(&self, class: &str) -> bool {
        class.rsplit('.').skip(1).zip(self.folders.iter().rev()).all(|(package, folder)| package == folder)
    }
}

impl fmt::Display for SourceLine {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.folders.iter().try_for_each(|folder| write!(f, "{folder}/"))?;
        write!(f, "{}:{}", self.file, self.line)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_is_told_from_a_pattern_and_its_folders_narrow_the_package() {
        assert_eq!(["a.B::c", "a.Order:42", "Order.java", "Order.java:x"].map(SourceLine::parse), [const { None }; 4]);
        let holds = |text: &str| SourceLine::parse(text).unwrap().may_hold("com.acme.Order$1");
        let texts = ["Order.java:4", "acme/Order.kt: 4", "src\\main\\com\\acme\\Order.java:4", "shop/Order.java:4"];
        assert_eq!(texts.map(holds), [true, true, true, false]);
    }
}
