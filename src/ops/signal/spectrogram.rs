//! `AudioSpectrogram`: the magnitudes of each channel's short-time Fourier transform.

use std::f64::consts::TAU;

use num_complex::Complex64;

use super::fft::RealFft;
use crate::Result;
use crate::ops::{Operator, Prepare, Step};
use crate::tensor::fallible::collect_vec;

pub(super) const AUDIO_SPECTROGRAM: Operator = Operator::custom(
    "AudioSpectrogram",
    |def| def.input("samples: float").output("spectrogram: float"),
    prepare,
);

fn prepare(node: &Prepare) -> Result<Step> {
    let [samples, channels] = node.input(0)?.dims()?;
    let size = node.attributes.at_least("window_size", 2)?;
    let stride = node.attributes.at_least("stride", 1)?;
    let is_squared = node.attributes.bool("magnitude_squared").unwrap_or(false);
    let frames = samples.checked_sub(size).map_or(0, |spare| 1 + spare / stride);
    let fft = RealFft::new(size.next_power_of_two())?;
    let bins = fft.bins();
    let hann = collect_vec((0..size).map(|t| 0.5 - 0.5 * (TAU * t as f64 / size as f64).cos()))?;

    Ok(Step::new([channels, frames, bins], move |run| {
        let (input, output) = (run.input::<f32>(0)?, run.output::<f32>(0)?);
        let (scratch, _) = run.workspace().with_scratch::<Complex64>(2 * bins)?;
        let (spectrum, scratch) = scratch.split_at_mut(bins);
        for (row, output) in output.chunks_exact_mut(bins).enumerate() {
            let (channel, start) = (row / frames, row % frames * stride);
            let windowed = |t: usize| hann[t] * f64::from(input[(start + t) * channels + channel]);
            fft.transform((0..size).map(windowed), spectrum, scratch);
            for (slot, value) in output.iter_mut().zip(&*spectrum) {
                let power = value.norm_sqr() as f32;
                *slot = if is_squared { power } else { power.sqrt() };
            }
        }
        Ok(())
    }))
}

#[cfg(test)]
mod tests {
    use crate::ops::testing::{OpTest, assert_close, tensor};

    #[test]
    fn each_channel_gets_its_windowed_frames() {
        let test = OpTest::new("AudioSpectrogram")
            .input(tensor(&[5, 2], &[1_f32, 0.0, 1.0, 0.0, 1.0, 3.0, 1.0, 0.0, 1.0, 0.0]))
            .option("window_size", 4)
            .option("stride", 1);
        let expected = [2., 1., 0., 2., 1., 0., 3., 3., 3., 1.5, 1.5, 1.5];
        assert_close(&test.run().values(), &expected, 1e-6);
        assert_eq!(test.option("window_size", 6).run().shape(), [2, 0, 5]);
    }
}
