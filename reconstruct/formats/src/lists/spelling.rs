//! One spelling for each label, however it was saved.

use std::collections::{BTreeSet, HashMap};

use unicode_normalization::UnicodeNormalization;

use crate::error::{Result, bail};
use crate::files::excerpt;

/// A label loses the spaces around it, of any kind, and a whole number the point or the exponent that
/// a program gave it. Bytes that are not UTF-8 are spelt in hexadecimal, so that labels which differ
/// in them stay apart.
pub fn label_text(label: &[u8]) -> String {
    let mut text = String::new();
    for chunk in label.utf8_chunks() {
        text.push_str(chunk.valid());
        text.extend(chunk.invalid().escape_ascii().map(char::from));
    }
    let text = text.trim();
    match text.parse::<f64>() {
        Ok(number) if text.contains('.') && number.fract() == 0.0 && number.abs() < 1e15 => {
            (number as i64).to_string()
        }
        _ => text.to_owned(),
    }
}

/// Refuses labels that may be one word typed in two ways, which would part its particles.
pub fn check_distinct(labels: &[String]) -> Result<()> {
    let mut by_word = HashMap::new();
    let mut distinct = BTreeSet::new();
    for label in labels.iter().filter(|label| distinct.insert(*label)) {
        let word = String::from_iter(label.trim_end_matches('.').nfkc()).to_lowercase();
        if let Some(other) = by_word.insert(word, label) {
            bail!(
                "the labels {} and {} differ only in case, in a final full stop or in how a letter is encoded; spell them alike, or further apart",
                excerpt(other.as_bytes()),
                excerpt(label.as_bytes())
            );
        }
    }
    Ok(())
}
