//! One module of PTX suits every card. Comments in it mark the lines that newer cards do better.

/// The module with the best instructions that a card of this compute capability has.
///
/// With `starts_early`, which needs 9.0, each entry begins by waiting for the kernel before it, and
/// then lets the next one start.
pub(super) fn for_card(ptx: &str, (major, _): (u32, u32), starts_early: bool) -> String {
    let level = 10 * major.min(9);
    let (target, mut text) = (
        format!(".target sm_{level}"),
        String::with_capacity(ptx.len()),
    );
    let is_older = |number: &str| number.parse().is_ok_and(|number: u32| number < level);
    let better = |line| {
        let (from, other) = str::rsplit_once(line, "// cumirror from ")?
            .1
            .split_once(": ")?;
        (from.parse::<u32>().ok()? <= level).then_some(other)
    };
    for line in ptx.lines() {
        text += match line.trim() {
            "// cumirror start" if starts_early => {
                "griddepcontrol.wait; griddepcontrol.launch_dependents;"
            }
            line if line.strip_prefix(".target sm_").is_some_and(is_older) => &target,
            // Nearly every line is too short to have an alternative, and searching is slow.
            line if line.len() > 48 => better(line).unwrap_or(line),
            line => line,
        };
        text.push('\n');
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_card_gets_the_lines_that_it_can_run() {
        let old = "shfl.sync.bfly.b32 a, b, 1, 31, -1; // cumirror from 80: redux;";
        let ptx = format!(".target sm_70\n\t// cumirror start\n\t{old}\n");
        let waits = "griddepcontrol.wait; griddepcontrol.launch_dependents;";
        for (card, starts_early, lines) in [
            ((7, 5), false, [".target sm_70", "// cumirror start", old]),
            (
                (8, 9),
                false,
                [".target sm_80", "// cumirror start", "redux;"],
            ),
            ((12, 0), true, [".target sm_90", waits, "redux;"]),
        ] {
            assert_eq!(for_card(&ptx, card, starts_early), lines.join("\n") + "\n");
        }
        assert_eq!(
            for_card(".target sm_100\n", (12, 0), true),
            ".target sm_100\n"
        );
    }
}
