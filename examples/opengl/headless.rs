//! An OpenGL context without a window, through EGL, on the first CUDA device.
//!
//! A real program has its own, from its windowing library.

use std::error::Error;
use std::ffi::{CStr, c_char, c_void};
use std::ptr::{null, null_mut};

use libloading::Library;

type Handle = *mut c_void;

const PLATFORM_DEVICE: u32 = 0x313F;
const CUDA_DEVICE: i32 = 0x323A;
const OPENGL_API: u32 = 0x30A2;
const DYNAMIC_DRAW: u32 = 0x88E8;

/// A context that is current on the thread which made it.
pub struct Gl {
    get: unsafe extern "C" fn(*const c_char) -> Handle,
    display: Handle,
    context: Handle,
}

/// Calls an EGL or OpenGL function, given the type of each argument and of the result.
macro_rules! gl {
    ($gl:expr, $name:literal($($argument:expr => $type:ty),*) $(-> $result:ty)?) => {
        std::mem::transmute::<Handle, unsafe extern "C" fn($($type),*) $(-> $result)?>($gl.function($name))($($argument),*)
    };
}

impl Gl {
    /// Makes a context current on this thread.
    pub fn new() -> Result<Self, Box<dyn Error>> {
        // SAFETY: the calls have the signatures of the EGL specification, and their outputs are
        // writable. The library is never unloaded.
        unsafe {
            let library = Box::leak(Box::new(Library::new("libEGL.so.1")?));
            let mut gl = Self {
                get: *library.get(b"eglGetProcAddress")?,
                display: null_mut(),
                context: null_mut(),
            };
            let (mut devices, mut count) = ([null_mut(); 32], 0);
            gl!(gl, c"eglQueryDevicesEXT"(32 => i32, devices.as_mut_ptr() => *mut Handle, &mut count => *mut i32) -> u32);
            let is_first_cuda_device = |&device: &Handle| {
                let mut index = -1;
                gl!(gl, c"eglQueryDeviceAttribEXT"(device => Handle, CUDA_DEVICE => i32, &mut index => *mut isize) -> u32);
                index == 0
            };
            let device = devices
                .into_iter()
                .take(count as usize)
                .find(is_first_cuda_device)
                .ok_or("EGL knows no CUDA device")?;
            gl.display = gl!(gl, c"eglGetPlatformDisplayEXT"(PLATFORM_DEVICE => u32, device => Handle, null() => *const i32) -> Handle);
            gl!(gl, c"eglInitialize"(gl.display => Handle, null_mut() => *mut i32, null_mut() => *mut i32) -> u32);
            gl!(gl, c"eglBindAPI"(OPENGL_API => u32) -> u32);
            gl.context = gl!(gl, c"eglCreateContext"(gl.display => Handle, null_mut() => Handle, null_mut() => Handle, null() => *const i32) -> Handle);
            if gl.context.is_null() || !gl.make_current(gl.context) {
                return Err(format!(
                    "EGL gave no context: error {:#x}",
                    gl!(gl, c"eglGetError"() -> i32)
                )
                .into());
            }
            Ok(gl)
        }
    }

    fn function(&self, name: &CStr) -> Handle {
        // SAFETY: the name is a C string.
        let function = unsafe { (self.get)(name.as_ptr()) };
        assert!(!function.is_null(), "EGL lacks {name:?}");
        function
    }

    fn make_current(&self, context: Handle) -> bool {
        // SAFETY: the signature is EGL's, and the context is this display's or null.
        unsafe {
            gl!(self, c"eglMakeCurrent"(self.display => Handle, null_mut() => Handle, null_mut() => Handle, context => Handle) -> u32)
                != 0
        }
    }

    /// A new buffer object that holds these words.
    pub fn create_buffer(&self, words: &[u32]) -> u32 {
        let (mut name, bytes) = (0, size_of_val(words) as isize);
        // SAFETY: the signatures are OpenGL's, and `name` is writable.
        unsafe {
            gl!(self, c"glCreateBuffers"(1 => i32, &mut name => *mut u32));
            gl!(self, c"glNamedBufferData"(name => u32, bytes => isize, null() => *const u32, DYNAMIC_DRAW => u32));
        }
        self.write_buffer(name, words);
        name
    }

    /// Overwrites the start of a buffer object.
    pub fn write_buffer(&self, name: u32, words: &[u32]) {
        let bytes = size_of_val(words) as isize;
        // SAFETY: the signature is OpenGL's, and the size is that of `words`.
        unsafe {
            gl!(self, c"glNamedBufferSubData"(name => u32, 0 => isize, bytes => isize, words.as_ptr() => *const u32))
        }
    }

    /// The first `len` words of a buffer object.
    pub fn read_buffer(&self, name: u32, len: usize) -> Vec<u32> {
        let (mut words, bytes) = (vec![0; len], 4 * len as isize);
        // SAFETY: the signature is OpenGL's, and the size is that of `words`.
        unsafe {
            gl!(self, c"glGetNamedBufferSubData"(name => u32, 0 => isize, bytes => isize, words.as_mut_ptr() => *mut u32))
        }
        words
    }
}

impl Drop for Gl {
    fn drop(&mut self) {
        self.make_current(null_mut());
        // SAFETY: the signature is EGL's, which reports null handles as errors.
        unsafe {
            gl!(self, c"eglDestroyContext"(self.display => Handle, self.context => Handle) -> u32)
        };
    }
}
