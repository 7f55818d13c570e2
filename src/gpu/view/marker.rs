//! The markers that say by which impl a type is [`Viewed`](super::Viewed).

/// As plain bytes.
pub enum AsPod {}
/// By the type's own impl. `Inside` lists the markers of its type arguments, as `(A, (B, ()))`.
pub struct By<Inside>(Inside);
/// By the type's own impl, at every depth.
pub type Own = By<()>;
/// A `NonZero`. It has no [`Own`] impl, since an `Option` of it is `Pod`, and must not get a tag.
pub enum AsNonZero {}
/// As a column for each field of the elements.
pub enum Soa {}
/// As the stand-in of an [`Adapter`](crate::Adapter).
pub struct Adapted<A>(A);
/// Not at all. A struct may have such a field, but no kernel can then take that struct.
pub enum Unsupported {}

/// A list of markers, which goes on with [`Own`] for ever.
pub trait Markers: 'static {
    type First: 'static;
    type Rest: Markers;
}

impl Markers for () {
    type First = Own;
    type Rest = ();
}

impl<First: 'static, Rest: Markers> Markers for (First, Rest) {
    type First = First;
    type Rest = Rest;
}
