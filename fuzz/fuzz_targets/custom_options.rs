#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    _ = ferrolite::fuzzing::custom_options(bytes);
});
