//! A ray tracer whose kernel walks the scene as Rust declares it. It writes `scene.png`, or the file named.

mod on_host;
pub(crate) mod scene;

use std::error::Error;
use std::fs::File;
use std::path::Path;

use cumirror::{Context, Image, Kernel, LaunchShape, Mirrored, Module, Result};

/// Renders the still life at this size.
pub fn render(context: &Context, width: usize, height: usize) -> Result<Image<[u8; 3]>> {
    let kernel = if context.is_cuda() {
        Module::load(context, include_str!("kernel.ptx"))?.kernel("render")?
    } else {
        Kernel::from_fn(on_host::render)
    };
    let (stream, mut scene) = (context.stream()?, scene::still_life(width, height)?);
    let mut twin = Mirrored::new(context, &scene)?;
    let shape = LaunchShape::cover(width * height, 128);
    // SAFETY: this is the kernel's argument. Each face names vertices of its mesh, and the kernel
    // writes only within `pixels`.
    unsafe { kernel.launch(shape, &stream, (twin.writing(|f| [f.pixels]),)) }?;
    twin.copy_to_host(&stream)?;
    twin.copy_into(&mut scene)?;
    Ok(scene.pixels)
}

/// Writes a PNG.
pub fn save(image: &Image<[u8; 3]>, path: &Path) -> Result<(), Box<dyn Error>> {
    let file = File::create(path).map_err(|cause| format!("cannot write {path:?}: {cause}"))?;
    let mut encoder = png::Encoder::new(file, image.width() as u32, image.height() as u32);
    encoder.set_color(png::ColorType::Rgb);
    let bytes: Vec<u8> = image.rows().flatten().flatten().copied().collect();
    let mut writer = encoder.write_header()?;
    writer.write_image_data(&bytes)?;
    Ok(writer.finish()?)
}

fn main() -> Result<(), Box<dyn Error>> {
    let path = std::env::args_os().nth(1).unwrap_or("scene.png".into());
    let context = Context::auto()?;
    save(&render(&context, 800, 400)?, path.as_ref())?;
    println!("Rendered {path:?} on {}.", context.device().name);
    Ok(())
}
