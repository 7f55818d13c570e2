//! What all linear buffers share.

/// The items of a `Field` for a container of `T`s, but for its views.
macro_rules! linear_buffer {
    ($marker:ty, elements: $how:ty) => {
        type Device = $crate::DeviceSlice<<T as $crate::field::Field<$how>>::Device>;
        type Element = <T as $crate::field::Field<$how>>::Element;
        type Class = $crate::field::Single;

        const SCHEMA: &'static $crate::schema::Schema =
            &$crate::schema::Schema::buffer::<Self, $crate::DeviceSlice<()>>(
                &$crate::schema::Linear,
                <T as $crate::field::Field<$how>>::SCHEMA,
            );

        $crate::__one_part!(
            $marker,
            $crate::Part,
            $crate::BufferPart<'static, T, $how>,
            |part| part
        );

        #[inline(always)]
        fn visit(&self, offset: usize, sink: &mut impl $crate::twin::Sink) {
            $crate::twin::Walk::report(&$crate::field::Items::<T, $how>::of(self), offset, sink);
        }

        #[inline]
        fn load(
            &mut self,
            reader: &mut $crate::twin::Reader<'_, '_>,
            _offset: usize,
        ) -> $crate::Result<()> {
            <T as $crate::field::Item<$how>>::load_all(self, reader)
        }
    };
}
pub(super) use linear_buffer;
