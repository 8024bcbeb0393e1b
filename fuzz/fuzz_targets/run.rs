#![no_main]

use ferrolite::fuzzing;
use libfuzzer_sys::{Corpus, fuzz_mutator, fuzz_target, fuzzer_mutate};

/// One change in this many is libFuzzer's own, which reaches what the mutator does not write.
const BYTE_CHANGE_INTERVAL: u32 = 16;

fuzz_target!(|bytes: &[u8]| -> Corpus {
    match fuzzing::run(bytes) {
        // The mutator can do nothing with these, and the `load` target covers them.
        Err(ferrolite::Error::InvalidModel(_)) => Corpus::Reject,
        _ => Corpus::Keep,
    }
});

fuzz_mutator!(|buffer: &mut [u8], len: usize, most_len: usize, seed: u32| {
    let is_structured = !seed.is_multiple_of(BYTE_CHANGE_INTERVAL);
    match is_structured.then(|| fuzzing::mutate(&buffer[..len], seed.into())).flatten() {
        Some(model) if model.len() <= most_len => {
            buffer[..model.len()].copy_from_slice(&model);
            model.len()
        }
        _ => fuzzer_mutate(buffer, len, most_len),
    }
});
