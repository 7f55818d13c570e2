//! Each mistake in `tests/ui` gives one error, at its token. `TRYBUILD=overwrite` records them anew.

#[rustversion::attr(
    not(stable(1.95)),
    ignore = "the recorded messages are those of Rust 1.95"
)]
#[test]
fn each_is_refused_by_the_compiler_with_one_error() {
    trybuild::TestCases::new().compile_fail("tests/ui/*.rs");
    // The compiler has just said what these files hold.
    for file in std::fs::read_dir("tests/ui").unwrap() {
        let path = file.unwrap().path().with_extension("stderr");
        let said = std::fs::read_to_string(&path).unwrap();
        let errors = said.lines().filter(|line| line.starts_with("error"));
        assert_eq!(errors.count(), 1, "{path:?}");
    }
}
