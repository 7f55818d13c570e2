//! Rust names as C++ names.

use crate::schema::element_and_bounds;

/// C++ keywords, and the macros and built-in variables that every CUDA source sees.
const RESERVED: &str = "alignas alignof and and_eq asm auto bitand bitor bool break case catch char char8_t \
    char16_t char32_t class co_await co_return co_yield compl concept const const_cast consteval constexpr constinit \
    continue decltype default delete do double dynamic_cast else enum explicit export extern false float for friend \
    goto if inline int long mutable namespace new noexcept not not_eq nullptr operator or or_eq private protected \
    public register reinterpret_cast requires restrict return short signed sizeof static static_assert static_cast \
    struct switch template this thread_local throw true try typedef typeid typename typeof union unsigned using \
    virtual void volatile wchar_t while xor xor_eq \
    EOF INFINITY NAN NULL errno linux stderr stdin stdout unix cumirror";

/// A usable identifier like `name`, which `taken` does not hold yet. It is added there.
pub(super) fn identifier(name: &str, taken: &mut Vec<String>) -> String {
    let mut name = name.trim_start_matches("r#").to_owned();
    if name.starts_with(|first: char| first.is_ascii_digit()) {
        name.insert(0, '_');
    }
    while RESERVED.split_whitespace().any(|word| word == name) || taken.contains(&name) {
        name.push('_');
    }
    taken.push(name.clone());
    name
}

/// A type's name without its modules: `Grid_f32_3` for `mesh::Grid<f32, 3>`.
pub(super) fn flatten(rust_name: &str) -> String {
    let paths = rust_name.split(|c: char| !(c.is_alphanumeric() || "_:{}#".contains(c)));
    let words: Vec<_> = paths
        .filter_map(|path| path.rsplit("::").next())
        .filter(|word| !word.is_empty())
        .collect();
    words.join("_")
}

pub(super) fn brackets(bounds: &[usize]) -> String {
    bounds.iter().map(|len| format!("[{len}]")).collect()
}

/// The C++ spelling of a primitive type, or of an array of them, which is known only by name.
pub(super) fn primitive(rust_name: &str) -> Option<(&'static str, String)> {
    let (element, bounds) = element_and_bounds(rust_name);
    let base = match element {
        "bool" => "bool",
        "u8" => "unsigned char",
        "u16" => "unsigned short",
        "u32" => "unsigned int",
        "u64" | "usize" => "unsigned long long",
        "i8" => "signed char",
        "i16" => "short",
        "i32" => "int",
        "i64" | "isize" => "long long",
        "f32" => "float",
        "f64" => "double",
        _ => return None,
    };
    Some((base, brackets(&bounds)))
}

/// What goes before a variable's name, and what goes after it.
pub(super) type Spelling = (String, String);
