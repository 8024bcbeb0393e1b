//! SKIP_GRAM: the n-grams of a sentence, in which neighbours may skip some words.

use std::ops::Range;

use crate::Result;
use crate::error::{ensure, invalid};
use crate::ops::{Operator, Prepare, Step};
use crate::tensor::Tensor;
use crate::tensor::fallible::push;
use crate::tensor::reserve;

pub(super) const SKIP_GRAM: Operator = Operator::builtin(
    "SKIP_GRAM",
    |def| def.input("sentence: string").output("ngrams: string"),
    prepare,
);

/// The number of n-grams grows exponentially, so a run stops once they would take this many bytes.
const MAX_BYTES: usize = 1 << 28;

fn prepare(node: &Prepare) -> Result<Step> {
    let grams = SkipGrams {
        size: node.attributes.at_least("ngram_size", 1)?,
        max_skip: node.attributes.at_least("max_skip_size", 0)?,
        includes_shorter: node.attributes.bool("include_all_ngrams")?,
    };
    Ok(Step::creating(None, move |run| {
        let input = run.input_view(0)?;
        let sentence = input.strings()?.first().copied();
        let sentence = sentence.ok_or_else(|| invalid!("{} must hold a sentence.", input.info))?;
        let is_space = |byte: &u8| matches!(byte, b' ' | b'\t'..=b'\r');
        let mut words = Vec::new();
        for word in sentence.split(is_space).filter(|word| !word.is_empty()) {
            push(&mut words, word)?;
        }
        let (text, ranges) = grams.of(&words)?;
        let strings = ranges.iter().map(|range| &text[range.clone()]);
        Ok(vec![Tensor::collect_strings(&[ranges.len()], strings)?])
    }))
}

struct SkipGrams {
    size: usize,
    max_skip: usize,
    includes_shorter: bool,
}

impl SkipGrams {
    /// Searches depth first, and lists an n-gram after those that extend it.
    /// Returns their text, and where each lies in that.
    fn of(&self, words: &[&[u8]]) -> Result<(Vec<u8>, Vec<Range<usize>>)> {
        let (mut text, mut ranges) = (Vec::new(), Vec::new());
        if words.len() < self.size {
            return Ok((text, ranges));
        }
        let (mut chosen, mut next) = (Vec::<usize>::new(), 0);
        loop {
            let is_near = chosen.last().is_none_or(|last| next - last - 1 <= self.max_skip);
            let still_needed = if self.includes_shorter { 1 } else { self.size - chosen.len() };
            if chosen.len() < self.size && is_near && next + still_needed <= words.len() {
                push(&mut chosen, next)?;
                next += 1;
                continue;
            }
            let Some(&last) = chosen.last() else { return Ok((text, ranges)) };
            if self.includes_shorter || chosen.len() == self.size {
                let start = text.len();
                for &word in &chosen {
                    reserve(&mut text, words[word].len() + 1)?;
                    text.extend(words[word].iter().chain(b" "));
                }
                push(&mut ranges, start..text.len() - 1)?;
                let bytes = text.len() + size_of_val(&ranges[..]);
                ensure!(bytes <= MAX_BYTES, "The n-grams need over {MAX_BYTES} bytes.");
            }
            chosen.pop();
            next = last + 1;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ops::testing::OpTest;

    fn grams(size: i32, skip: i32, include_all: bool) -> String {
        let output = OpTest::new("SKIP_GRAM")
            .input(Some(Tensor::from_strings(&[], &[" a b\tc  d"]).unwrap().into()))
            .option("ngram_size", size)
            .option("max_skip_size", skip)
            .option("include_all_ngrams", include_all)
            .run();
        let grams = output.value().view(&output.info).unwrap().strings().unwrap().join(&b',');
        String::from_utf8(grams).unwrap()
    }

    #[test]
    fn longer_grams_come_before_their_prefixes() {
        assert_eq!(grams(2, 1, false), "a b,a c,b c,b d,c d");
        assert_eq!(grams(3, 0, true), "a b c,a b,a,b c d,b c,b,c d,c,d");
        assert_eq!(grams(5, 0, true), "");
    }
}
