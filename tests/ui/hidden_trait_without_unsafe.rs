use cumirror::__private::{Field, Own};

struct Bad;

impl Field<Own> for Bad {
    cumirror::__no_fields!();
}

fn main() {}
