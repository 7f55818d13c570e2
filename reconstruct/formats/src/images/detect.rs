//! Tells an MRC file from a Spider file.

use std::path::Path;

use super::layout::{HEADER_BYTES, Layout};
use super::{mrc, spider};
use crate::error::{At, Result, bail};
use crate::unsupported;

/// Parses a file's first bytes. They decide the format, since extensions often mislead.
pub fn parse_layout(head: &[u8], path: &Path) -> Result<Layout> {
    let shown = path.display();
    let parsed = head
        .first_chunk()
        .and_then(|header| spider::parse_header(header).or_else(|| mrc::parse_header(header)));
    match (parsed, unsupported::container(head)) {
        (Some(layout), _) => layout.at(|| path),
        (None, Some(kind)) => bail!(Unsupported, "{shown} is {kind}"),
        (None, None) if head.len() < HEADER_BYTES => bail!(
            "{shown} has {} bytes, too few for an MRC or Spider header",
            head.len()
        ),
        (None, None) => bail!("{shown} is neither an MRC nor a Spider file"),
    }
}

/// Whether a file starts with the header of images or of a map.
pub fn is_images(head: &[u8]) -> bool {
    parse_layout(head, Path::new("")).is_ok()
}
