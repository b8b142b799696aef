//! Remembers the labels' texts of recent statements, since programs send the same ones again and again.

use std::hash::BuildHasher;
use std::sync::{Arc, Mutex};

use callreel_recorder::raw::lock;
use foldhash::fast::FixedState;

use super::LONGEST_TEXT;
use super::sql::{self, Dialect};

/// A statement has one place, by its hash, and takes it from the one before.
static RECENT: [Mutex<Option<Known>>; 512] = [const { Mutex::new(None) }; _];

struct Known {
    sql: Box<str>,
    dialect: Dialect,
    normalised: Arc<str>,
}

/// As [`sql::normalised`].
pub fn normalised(sql: &str, is_cut: bool, dialect: Dialect) -> Arc<str> {
    if is_cut || sql.len() > LONGEST_TEXT {
        return sql::normalised(sql, is_cut, dialect).into();
    }
    let place = &RECENT[FixedState::default().hash_one(sql) as usize % RECENT.len()];
    if let Some(known) = lock(place).as_ref().filter(|known| *known.sql == *sql && known.dialect == dialect) {
        return known.normalised.clone();
    }
    let normalised = Arc::<str>::from(sql::normalised(sql, is_cut, dialect));
    *lock(place) = Some(Known { sql: sql.into(), dialect, normalised: normalised.clone() });
    normalised
}

pub fn clear() {
    RECENT.iter().for_each(|place| *lock(place) = None);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_statement_never_gets_the_text_of_another_or_of_another_dialect() {
        for table in (0..2_000).chain(0..2_000) {
            let sql = format!("select \"name\" from t{table}");
            assert_eq!(*normalised(&sql, false, Dialect::Standard), sql);
            assert_eq!(*normalised(&sql, false, Dialect::Unknown), format!("select ? from t{table}"));
            assert_eq!(*normalised(&sql, true, Dialect::Unknown), format!("select ? from t{table} …"));
        }
    }
}
