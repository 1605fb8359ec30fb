//! Finds the PTX that `-lineinfo` leaves in a cubin, which is a 64-bit ELF file.

pub const MAGIC: &[u8] = b"\x7fELF";
pub const HEADER_BYTES: usize = 64;
const SECTION_HEADER_BYTES: usize = 64;

fn field(image: &[u8], offset: usize, bytes: usize) -> Option<usize> {
    let bytes = image.get(offset..)?.get(..bytes)?;
    Some(bytes.iter().rev().fold(0, |value, &byte| value << 8 | usize::from(byte)))
}

/// The bytes up to the end of the section table, which follows the sections.
pub fn length(header: &[u8]) -> Option<usize> {
    field(header, 0x28, 8)?.checked_add(field(header, 0x3c, 2)? * SECTION_HEADER_BYTES)
}

/// The PTX, or an empty text if the cubin has none; `None` if the image is damaged.
pub fn ptx(image: &[u8]) -> Option<String> {
    let table = field(image, 0x28, 8)?;
    let header = |index: usize| table + index * SECTION_HEADER_BYTES;
    let contents = |index: usize| {
        let start = field(image, header(index) + 0x18, 8)?;
        image.get(start..)?.get(..field(image, header(index) + 0x20, 8)?)
    };
    let names = contents(field(image, 0x3e, 2)?)?;
    for index in 0..field(image, 0x3c, 2)? {
        if names.get(field(image, header(index), 4)?..)?.starts_with(b".nv_debug_ptx_txt") {
            return Some(String::from_utf8_lossy(contents(index)?).replace('\0', "\n"));
        }
    }
    Some(String::new())
}
