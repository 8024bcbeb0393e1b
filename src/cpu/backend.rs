//! The CPU as a back end: the kernels of one set, less those that are turned off.

use std::str::FromStr;
use std::sync::Arc;

use once_cell::sync::Lazy;

use super::conv::Variants;
use super::copy::{CopyPlan, gather_rows};
use super::site::{Settings, Site};
use super::table::{COPY, GATHER, KERNELS, Kernel, Kind, RECURRENT, kernel_names};
use super::{Isa, layers};
use crate::error::invalid;
use crate::ops::movement::Transfer;
use crate::ops::recurrent::Recurrence;
use crate::ops::{Copier, Form, Gatherer, Named, Routines, Step};
use crate::passes::{self, Backend, Draft, Fusion, Op, Preparation};
use crate::{Error, Result};

/// Which code computes a model: the plain reference, or kernels tuned for an instruction set.
///
/// It parses from its [name](Self::name), which fails for a set that this CPU lacks. `portable`
/// names the slowest tuned set everywhere: on AArch64 that is `neon`. Kernels and passes to do
/// [without](Self::without) may follow, as in `avx2,-winograd,-transposes`, or stand alone.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Kernels {
    isa: Option<Isa>,
    /// A bit for each of the [`parts`](Self::parts).
    turned_off: u64,
}

impl Kernels {
    /// The fastest set that this CPU has.
    pub fn best() -> Self {
        Self::of(Isa::available().last())
    }

    /// The slow, plain code that states what each operator means. Nothing is fused.
    pub fn reference() -> Self {
        Self::of(None)
    }

    /// Every set that this CPU has, slowest first.
    pub fn available() -> impl Iterator<Item = Self> {
        std::iter::once(None).chain(Isa::available().map(Some)).map(Self::of)
    }

    /// `reference`, `portable`, `avx2`, `avxvnni`, `avx512`, `avx512vnni`, `neon`, `dotprod` or `i8mm`.
    pub fn name(self) -> &'static str {
        self.isa.map_or("reference", Isa::name)
    }

    /// The name of each kernel, as profiles show it, and of each pass.
    pub fn parts() -> impl Iterator<Item = &'static str> {
        kernel_names().chain(passes::names())
    }

    /// The same with one of its [`parts`](Self::parts) turned off.
    pub fn without(self, part: &str) -> Result<Self> {
        let bit = Self::parts().position(|name| name == part).ok_or_else(|| {
            let names: Vec<_> = Self::parts().collect();
            invalid!("There is no kernel or pass {part:?}. There are: {}.", names.join(", "))
        })?;
        Ok(Self { turned_off: self.turned_off | 1 << bit, ..self })
    }

    pub(crate) fn backend(self) -> Option<Arc<dyn Backend>> {
        let layer_method = |kernel: &Kernel| match kernel.kind {
            Kind::Layer(method) if self.has(kernel.name) => Some(method),
            _ => None,
        };
        let methods = KERNELS.iter().filter_map(layer_method).collect();
        let settings =
            Settings { isa: self.isa?, methods, variants: Variants::new(|name| self.has(name)) };
        Some(Arc::new(Cpu { kernels: self, settings }))
    }

    fn of(isa: Option<Isa>) -> Self {
        Self { isa, turned_off: 0 }
    }

    fn has(self, part: &str) -> bool {
        self.turned_off == 0 || self.without(part).ok() != Some(self)
    }
}

impl FromStr for Kernels {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let mut words = text.split(',').map(str::trim).peekable();
        let set = match words.next_if(|word| !word.starts_with('-')) {
            None => Self::best(),
            Some("portable") => Self::of(Some(Isa::baseline())),
            Some(name) => {
                Self::available().find(|kernels| kernels.name() == name).ok_or_else(|| {
                    let names: Vec<_> = Self::available().map(Self::name).collect();
                    invalid!(
                        "Kernels must be one of {} on this CPU, but are {name:?}.",
                        names.join(", ")
                    )
                })?
            }
        };
        words.try_fold(set, |set, word| match word.strip_prefix('-') {
            Some(part) => set.without(part),
            None => {
                Err(invalid!("A kernel or pass to turn off must start with '-', but is {word:?}."))
            }
        })
    }
}

struct Cpu {
    kernels: Kernels,
    settings: Settings,
}

impl Backend for Cpu {
    fn wants(&self, pass: &str) -> bool {
        self.kernels.has(pass)
    }

    fn fuse(&self, draft: &mut Draft) -> Result<()> {
        let settings = &self.settings;
        for &Kernel { name, ref kind } in KERNELS.iter().filter(|it| self.kernels.has(it.name)) {
            match kind {
                Kind::Fusion(find) => {
                    passes::fuse(draft, |candidates, root| {
                        let fusion = find(settings, candidates, root)?;
                        Some(Fusion { step: fusion.step.named(name), ..fusion })
                    })?;
                }
                Kind::Preparation(find) => passes::prepare_once(draft, |draft, op| {
                    let preparation = find(Site { settings, draft, op })?;
                    Some(Preparation { step: preparation.step.named(name), ..preparation })
                }),
                _ => {}
            }
        }
        Ok(())
    }

    fn kernel(&self, draft: &Draft, op: &Op) -> Result<Option<Step>> {
        if matches!(op.step.form, Form::Opaque) {
            return Ok(None);
        }
        let site = Site { settings: &self.settings, draft, op };
        for kernel in KERNELS {
            if let (Kind::Step(build), true) = (&kernel.kind, self.kernels.has(kernel.name))
                && let Some(step) = build(site)?
            {
                return Ok(Some(step.named(kernel.name)));
            }
        }
        layers::step(site)
    }
}

impl Cpu {
    /// Its instruction set, as a routine of this name.
    fn routine(&self, name: &'static str) -> Option<&'static Isa> {
        static ALL: Lazy<Vec<Isa>> = Lazy::new(|| Isa::available().collect());
        ALL.iter().find(|&&isa| isa == self.settings.isa && self.kernels.has(name))
    }
}

impl Routines for Cpu {
    fn copier(&self, transfers: &[Transfer], cell_bytes: usize) -> Option<Named<Box<dyn Copier>>> {
        Some((COPY, Box::new(CopyPlan::new(*self.routine(COPY)?, transfers, cell_bytes))))
    }

    fn gatherer(&self) -> Option<Named<&'static dyn Gatherer>> {
        Some((GATHER, self.routine(GATHER)?))
    }

    fn recurrence(&self) -> Option<Named<&'static dyn Recurrence>> {
        Some((RECURRENT, self.routine(RECURRENT)?))
    }
}

impl Gatherer for Isa {
    fn gather(
        &self,
        tables: &[u8],
        table_len: usize,
        picks: &[usize],
        row_len: usize,
        output: &mut [u8],
    ) {
        gather_rows(*self, tables, table_len, picks, row_len, output);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_parse_back() {
        // The scripts that emulate other CPUs look for these lines.
        println!("Loads halves: {}", crate::cpu::core_kind::loads_halves());
        println!("Kernel sets: {:?}", Kernels::available().map(Kernels::name).collect::<Vec<_>>());
        for kernels in Kernels::available() {
            assert_eq!(kernels.name().parse::<Kernels>().unwrap(), kernels);
        }
        let error = "sse9".parse::<Kernels>().unwrap_err().to_string();
        assert!(error.contains("one of reference, ") && error.contains("sse9"), "{error}");
    }

    #[test]
    fn parts_are_turned_off_by_name() {
        let names: std::collections::BTreeSet<_> = Kernels::parts().collect();
        assert!(names.len() == Kernels::parts().count() && names.len() <= u64::BITS as usize);
        let fewer = Kernels::best().without("winograd").unwrap().without("top k").unwrap();
        assert_eq!("-winograd, -top k".parse::<Kernels>().unwrap(), fewer);
        assert!(!fewer.has("winograd") && fewer.has("gemm"));
        for wrong in ["portable,winograd", "portable,-winogard"] {
            assert!(wrong.parse::<Kernels>().unwrap_err().to_string().contains("wino"));
        }
    }
}
