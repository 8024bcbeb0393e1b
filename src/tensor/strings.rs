//! The layout of string tensors: a count, one offset more than that, then the bytes.

use super::{AlignedBytes, MAX_TENSOR_BYTES, reserve};
use crate::Result;
use crate::error::{ensure, invalid};

/// Splits a serialized tensor into its `count` strings, checking every offset.
pub fn decode(bytes: &[u8], count: usize) -> Result<Vec<&[u8]>> {
    if count == 0 {
        return Ok(Vec::new());
    }
    let (words, _) = bytes.as_chunks::<4>();
    let word = |index: usize| words.get(index).map(|word| u32::from_le_bytes(*word) as usize);
    let stored = word(0).unwrap_or(0);
    ensure!(stored == count, "A string tensor must hold {count} strings, but holds {stored}.");
    let string = |index: usize| bytes.get(word(index + 1)?..word(index + 2)?);
    let outside =
        |index| invalid!("String {index} lies outside its tensor's {} bytes.", bytes.len());
    let mut strings = Vec::new();
    reserve(&mut strings, count.min(words.len()))?;
    for index in 0..count {
        strings.push(string(index).ok_or_else(|| outside(index))?);
    }
    Ok(strings)
}

/// Serializes strings as a tensor holds them.
pub(crate) fn encode<'a>(strings: impl Iterator<Item = &'a [u8]> + Clone) -> Result<AlignedBytes> {
    let (mut count, mut total) = (0_usize, 8_usize);
    for string in strings.clone() {
        count += 1;
        total = total.saturating_add(4 + string.len());
        ensure!(total <= MAX_TENSOR_BYTES, "A string tensor exceeds {MAX_TENSOR_BYTES} bytes.");
    }
    let mut bytes = AlignedBytes::zeroed(total)?;
    let write_word = |bytes: &mut [u8], index: usize, value: usize| {
        bytes[4 * index..][..4].copy_from_slice(&(value as u32).to_le_bytes());
    };
    let mut end = 4 * (count + 2);
    write_word(&mut bytes, 0, count);
    write_word(&mut bytes, 1, end);
    for (index, string) in strings.enumerate() {
        bytes[end..][..string.len()].copy_from_slice(string);
        end += string.len();
        write_word(&mut bytes, index + 2, end);
    }
    Ok(bytes)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn strings_have_the_documented_layout() {
        let strings: [&[u8]; 2] = [b"hi", b""];
        let bytes = encode(strings.into_iter()).unwrap();
        assert_eq!(&*bytes, b"\x02\0\0\0\x10\0\0\0\x12\0\0\0\x12\0\0\0hi");
        assert_eq!(decode(&bytes, 2).unwrap(), strings);
    }

    #[test]
    fn damaged_offsets_are_errors() {
        assert!(decode(b"\x01\0\0\0\x0c\0\0\0\xff\0\0\0", 1).is_err());
        assert!(decode(b"\x01\0\0\0", 1).is_err());
        assert!(decode(b"", 3).is_err());
    }
}
