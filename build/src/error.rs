//! What a failed build gives.

/// Any failure, with a message that names its cause and the remedy.
pub type Error = Box<dyn std::error::Error + Send + Sync>;

pub(crate) type Result<T> = std::result::Result<T, Error>;
