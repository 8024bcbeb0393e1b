//! Takes the pages of a mapped file out of the process's memory.
#![allow(unsafe_code, reason = "a system call")]

use std::ops::Range;
use std::path::Path;

/// Less is not worth reading the list of mappings for.
const LEAST_BYTES: usize = 1 << 20;

/// Does nothing unless `bytes` are a read-only mapping of a file. Pages come back when they are read.
pub(crate) fn release_pages(bytes: &[u8]) {
    let (start, end) = (bytes.as_ptr().addr(), bytes.as_ptr_range().end.addr());
    if bytes.len() < LEAST_BYTES {
        return;
    }
    let mappings = std::fs::read_to_string("/proc/self/maps").unwrap_or_default();
    let holds = |(range, path): (Range<usize>, &Path)| {
        range.start <= start && end <= range.end && path.is_file()
    };
    if !mappings.lines().filter_map(shared_read_only).any(holds) {
        return;
    }
    // SAFETY: the mapping consists of whole pages. It is shared, so they come back from the file
    // with the same bytes.
    let status = unsafe {
        let lead = start % libc::sysconf(libc::_SC_PAGESIZE) as usize;
        let first_page = bytes.as_ptr().wrapping_sub(lead).cast_mut();
        libc::madvise(first_page.cast(), lead + bytes.len(), libc::MADV_DONTNEED)
    };
    if status != 0 {
        log::debug!("Could not release the model's pages: {}", std::io::Error::last_os_error());
    }
}

/// Reads a line of `/proc/self/maps`.
fn shared_read_only(line: &str) -> Option<(Range<usize>, &Path)> {
    let (range, rest) = line.split_once(' ')?;
    let (start, end) = range.split_once('-')?;
    let path = &rest[rest.find('/').filter(|_| rest.starts_with("r--s"))?..];
    let address = |text| usize::from_str_radix(text, 16).ok();
    Some((address(start)?..address(end)?, Path::new(path)))
}

#[cfg(test)]
mod tests {
    use std::fs::{self, File};

    use memmap2::MmapOptions;

    use super::*;

    fn resident_kib(bytes: &[u8]) -> usize {
        let mappings = fs::read_to_string("/proc/self/smaps").unwrap();
        let start = format!("{:08x}-", bytes.as_ptr().addr());
        let mut lines = mappings.lines().skip_while(|line| !line.starts_with(&start));
        let size = lines.find_map(|line| line.strip_prefix("Rss:")).unwrap();
        size.trim_end_matches("kB").trim().parse().unwrap()
    }

    #[test]
    fn a_shared_file_leaves_memory_and_a_private_copy_keeps_its_changes() {
        let path = std::env::temp_dir().join(format!("ferrolite pages {}", std::process::id()));
        fs::write(&path, vec![7; 2 * LEAST_BYTES]).unwrap();
        let file = File::open(&path).unwrap();
        // SAFETY: nothing else knows the file.
        let (shared, mut private) = unsafe {
            (MmapOptions::new().map(&file).unwrap(), MmapOptions::new().map_copy(&file).unwrap())
        };
        private.fill(9);
        let private = private.make_read_only().unwrap();
        assert!(shared.iter().all(|&byte| byte == 7));
        assert_eq!(resident_kib(&shared), 2 * LEAST_BYTES / 1024);

        release_pages(&shared[100..]);
        release_pages(&private);

        fs::remove_file(&path).unwrap();
        assert_eq!(resident_kib(&shared), 0);
        assert!(shared.iter().all(|&byte| byte == 7) && private.iter().all(|&byte| byte == 9));
    }
}
