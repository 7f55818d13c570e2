//! The names of the slots that hold poses.

pub const CONSENSUS: &str = "alignments3D";
/// One slot, whose fields are arrays over the classes.
pub const MULTI: &str = "alignments3D_multi";
/// The slot of one class has this name, followed by the class's number from 0.
const OF_CLASS: &str = "alignments_class_";

/// Whether a slot holds poses.
pub fn is_alignment(slot: &str) -> bool {
    [CONSENSUS, MULTI].contains(&slot) || class_of_slot(slot).is_some()
}

pub fn class_of_slot(slot: &str) -> Option<u16> {
    slot.strip_prefix(OF_CLASS)?.parse().ok()
}
