//! Texture objects over pitched memory and over arrays.

use std::ptr;
use std::sync::Arc;

use super::sys;

use super::Cuda;
use crate::backend::TextureObject;
use crate::texture::{Channel, Texels, TextureRequest};
use crate::{Addressing, Filter, Result};

struct Texture {
    handle: sys::CUtexObject,
    cuda: Arc<Cuda>,
}

pub(super) fn format(channel: Channel) -> u32 {
    match channel {
        Channel::U8 => sys::CU_AD_FORMAT_UNSIGNED_INT8,
        Channel::U16 => sys::CU_AD_FORMAT_UNSIGNED_INT16,
        Channel::U32 => sys::CU_AD_FORMAT_UNSIGNED_INT32,
        Channel::I8 => sys::CU_AD_FORMAT_SIGNED_INT8,
        Channel::I16 => sys::CU_AD_FORMAT_SIGNED_INT16,
        Channel::I32 => sys::CU_AD_FORMAT_SIGNED_INT32,
        Channel::F32 => sys::CU_AD_FORMAT_FLOAT,
    }
}

pub(super) fn create(cuda: Arc<Cuda>, request: &TextureRequest) -> Result<Box<dyn TextureObject>> {
    let mut resource = sys::CUDA_RESOURCE_DESC::default();
    match request.texels {
        Texels::Array(handle) => {
            resource.resType = sys::CU_RESOURCE_TYPE_ARRAY;
            resource.res.array = ptr::with_exposed_provenance_mut(handle);
        }
        Texels::Rows {
            address,
            pitch_bytes,
        } => {
            resource.resType = sys::CU_RESOURCE_TYPE_PITCH2D;
            resource.res.pitch2D.devPtr = address as u64;
            resource.res.pitch2D.format = format(request.channel);
            resource.res.pitch2D.numChannels = request.channels;
            resource.res.pitch2D.width = request.width;
            resource.res.pitch2D.height = request.height;
            resource.res.pitch2D.pitchInBytes = pitch_bytes;
        }
    }

    let sampling = request.sampling;
    let addressing = match sampling.addressing {
        Addressing::Clamp => sys::CU_TR_ADDRESS_MODE_CLAMP,
        Addressing::Border => sys::CU_TR_ADDRESS_MODE_BORDER,
        Addressing::Wrap => sys::CU_TR_ADDRESS_MODE_WRAP,
        Addressing::Mirror => sys::CU_TR_ADDRESS_MODE_MIRROR,
    };
    let flag = |wanted, bit| if wanted { bit } else { 0 };
    let texture = sys::CUDA_TEXTURE_DESC {
        addressMode: [addressing; 3],
        filterMode: match sampling.filter {
            Filter::Nearest => sys::CU_TR_FILTER_MODE_POINT,
            Filter::Linear => sys::CU_TR_FILTER_MODE_LINEAR,
        },
        flags: flag(
            sampling.normalized_coordinates,
            sys::CU_TRSF_NORMALIZED_COORDINATES,
        ) | flag(
            !sampling.normalized_values && request.channel != Channel::F32,
            sys::CU_TRSF_READ_AS_INTEGER,
        ),
        ..Default::default()
    };

    let _bound = cuda.bind()?;
    let mut handle = 0;
    // SAFETY: both descriptions are complete, and `handle` is writable.
    unsafe {
        call!(cuTexObjectCreate(
            &mut handle,
            &resource,
            &texture,
            ptr::null()
        ))
    }
    .map_err(|error| {
        error.during(format_args!(
            "cannot make a texture of {} x {}",
            request.width, request.height
        ))
    })?;
    Ok(Box::new(Texture { handle, cuda }))
}

impl TextureObject for Texture {
    fn handle(&self) -> u64 {
        self.handle
    }
}

impl Drop for Texture {
    fn drop(&mut self) {
        let Ok(_bound) = self.cuda.bind() else { return };
        // SAFETY: the handle is this value's own, and its owner has waited for its readers.
        unsafe { code!(cuTexObjectDestroy(self.handle)) };
    }
}
