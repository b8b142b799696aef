//! Why a question has no answer.

use callreel_analysis::SelectionError;
use callreel_source::SourceError;

#[derive(Debug, thiserror::Error)]
pub enum AnswerError {
    #[error(transparent)]
    Source(#[from] SourceError),
    #[error(transparent)]
    Selection(#[from] SelectionError),
    /// The trace lacks what the question needs. The text says what to try.
    #[error("{0}")]
    Unanswerable(String),
}
