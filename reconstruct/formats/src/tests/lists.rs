//! Lists of rows and labels, as people save them.

use super::fixtures::*;
use super::*;
use crate::{Label, read_labels, read_rows};

fn utf_16(text: &str) -> Vec<u8> {
    Vec::from_iter(
        format!("\u{feff}{text}")
            .encode_utf16()
            .flat_map(u16::to_le_bytes),
    )
}

#[test]
fn rows_are_the_same_however_they_were_saved() {
    let project = Project::new();
    for saved in [
        &b"4\n0\n7\n"[..],
        b"\xef\xbb\xbf# rows, kept\r\n4\r\n\r\n0\r\n7\r\n# end",
        b"4.000e+00\n0.0\n\"7\"\n",
        b"[4, 0, 7]\n",
        b"4 0 7",
        b"row\n4\n0\n7\n",
        b",0\n0,4\n1,0\n2,7\n",
        b"Kept rows;;\n;;\nnumber;row;\n1;4;\n2;0;\n3;7;\n",
        b"0 4\n1 0\n2 7\n",
        "4\u{a0}\n\u{3000}0\n7.0\u{a0}\n".as_bytes(),
        "\x0b \x0b\n0;4\n1;0\n2;7\n\u{a0} \u{a0}\n  # end\n".as_bytes(),
        &utf_16("\trow\r\n0\t4\r\n1\t0\r\n2\t7\r\n"),
        &npy_list(&[4, 0, 7]),
        include_bytes!("fixtures/pickles/array.pkl"),
        include_bytes!("fixtures/pickles/float32_protocol_5.pkl"),
        include_bytes!("fixtures/pickles/float16.pkl"),
        include_bytes!("fixtures/pickles/big_endian_protocol_2.pkl"),
        include_bytes!("fixtures/pickles/list_of_numpy_numbers.pkl"),
        include_bytes!("fixtures/pickles/list.pkl"),
    ] {
        let rows = read_rows(&project.write("list", saved), 8);
        assert_eq!(rows.unwrap(), [4, 0, 7], "{}", saved.escape_ascii());
    }
}

#[test]
fn a_mask_keeps_the_rows_that_are_true() {
    let project = Project::new();
    for saved in [
        &b"False\nTrue\nTRUE\nfalse\n"[..],
        b"keep\n0\n1\n1\n0",
        &npy_list(&[0, 1, 1, 0]),
    ] {
        let list = project.write("list", saved);
        assert_eq!(read_rows(&list, 4).unwrap(), [1, 2]);
        assert_eq!(
            project.message(read_rows(&list, 5)),
            "list is a mask of 4 rows, but the table has 5"
        );
    }
    assert_eq!(
        read_rows(&project.write("list", "1\n0"), 4).unwrap(),
        [1, 0]
    );
}

#[test]
fn labels_are_the_same_however_they_were_saved() {
    let project = Project::new();
    for saved in [
        "open state\nshut\nshut\n",
        "state\nopen state\nshut\nshut\n",
        ",state\n0,open state\n1,shut\n2,shut\n",
        "2\tshut\n0\topen state\n1\tshut\n",
        "open state\nshut\u{a0}\n\u{a0}\nshut\n",
    ] {
        let labels = read_labels(&project.write("list", saved), 3, None);
        assert_eq!(labels.unwrap(), ["open state", "shut", "shut"], "{saved}");
    }
}

#[test]
fn a_pickled_array_keeps_the_values_of_its_type() {
    let project = Project::new();
    for (saved, expected) in [
        (
            &include_bytes!("fixtures/pickles/int8.pkl")[..],
            ["-1", "0", "7"],
        ),
        // The last has the bits of the float 1.
        (
            include_bytes!("fixtures/pickles/large_uint32.pkl"),
            ["4294967295", "1", "1065353216"],
        ),
    ] {
        let labels = read_labels(&project.write("list", saved), 3, None);
        assert_eq!(labels.unwrap(), expected);
    }
}

#[test]
fn a_pickle_past_a_limit_is_refused_for_that() {
    let project = Project::new();
    for (bytes, cause) in [
        (1025_u32, "limit of 1024 bytes"),
        (5000, "too large for a table of 1 rows"),
    ] {
        let label = b"a".repeat(bytes as usize);
        let saved = [&b"\x80\x04]X"[..], &bytes.to_le_bytes(), &label, b"a."].concat();
        let message = project.message(read_labels(&project.write("list", saved), 1, None));
        assert!(message.contains(cause), "{message}");
    }
}

#[test]
fn labels_may_follow_the_list_of_rows() {
    let project = Project::new();
    let options = ReadOptions {
        rows_file: Some(project.write("rows", "5\n0\n3")),
        label: Some(Label::File(project.write("labels", "b\na\nc"))),
        ..plain()
    };
    let set = project.read(clean(), &options);
    assert!(set.rows == [0, 3, 5] && set.particles.iter().map(|view| view.group).eq([0, 2, 1]));
}

#[test]
fn a_list_that_is_ambiguous_or_too_long_is_refused() {
    let project = Project::new();
    let long = "list is longer than the table, which has 3 rows; besides the values, it may hold one header and lines that start with #";
    for (saved, expected) in [
        (
            &b"7,1\n9,2\n4,1\n"[..],
            "list: it has 2 columns; a list has one, perhaps after another that counts its lines",
        ),
        (
            b"0,a\n1,\n2,b\n",
            "list: the line \"1,\" lacks a value, or has one too many",
        ),
        (
            b"state\n1\n2\n",
            "list gives 2 labels, but the table has 3 rows",
        ),
        (
            b"\x0b \x0b\n\x0b \x0b\n",
            "list gives 0 labels, but the table has 3 rows",
        ),
        (b"0\n1\n1\n2\n", long),
        (&b"1\n".repeat(20_000), long),
        (&npy_list(&[1; 4]), long),
    ] {
        assert_eq!(
            project.message(read_labels(&project.write("list", saved), 3, None)),
            expected
        );
    }
}

#[test]
fn a_pickle_of_anything_else_is_refused() {
    let project = Project::new();
    let pickle = |parts: &[&[u8]]| [b"\x80\x04", &parts.concat()[..], b"."].concat();
    let nan_and_numbers = b"G\x7f\xf8\0\0\0\0\0\0K\x07K\x02".repeat(20);
    for saved in [
        // A set, tuples nested a million deep, tuples that double 100 times, and a list in itself.
        pickle(&[b"(", &nan_and_numbers, b"\x91"]),
        pickle(&[b")", &b"\x85".repeat(1_000_000)]),
        pickle(&[b")", &b"q\0h\0\x86".repeat(100)]),
        pickle(&[b"]q\0h\0a"]),
        b"\x80\x04]K\x01".to_vec(),
    ] {
        let message = project.message(read_rows(&project.write("list", saved), 100_000));
        assert!(message.contains("neither a list nor an array"), "{message}");
    }
    // It would run a program, if it were loaded.
    let call = b"\x80\x02cos\nsystem\nU\x04true\x85R.";
    assert!(
        project
            .message(read_rows(&project.write("list", call), 3))
            .contains("neither a list nor an array")
    );
}

#[test]
fn labels_that_may_be_one_word_are_refused() {
    let project = Project::new();
    for other in [
        "Ferm\u{e9}",
        "ferm\u{e9}.",
        "ferme\u{301}",
        "\u{ff46}erm\u{e9}",
    ] {
        let path = project.write("list", format!("ferm\u{e9}\nferme\n{other}\n"));
        let message = read_labels(&path, 3, None).unwrap_err().to_string();
        assert!(
            message.contains("spell them alike") && !message.contains("ferme and"),
            "{message}"
        );
    }
}
