//! `TFLite_Detection_PostProcess`: turns an SSD's box encodings and class scores into detections.
//!
//! Candidates wait in a heap, and only those that leave it are decoded. For most boxes, finding
//! their best score is thus all the work.

use std::collections::BinaryHeap;

use super::boxes::{Corners, Ranked, intersection_over_union};
use crate::Result;
use crate::error::ensure;
use crate::graph::Attributes;
use crate::ops::{Operator, Prepare, Run, Step};
use crate::tensor::fallible::{push, reserve_heap};
use crate::tensor::{Affine, ElementType, TensorView, element_count};

pub(super) const DETECTION_POST_PROCESS: Operator = Operator::custom(
    "TFLite_Detection_PostProcess",
    |def| {
        def.input("box_encodings: Tboxes")
            .input("class_predictions: Tscores")
            .input("anchors: Tanchors")
            .output("boxes: float")
            .output("classes: float")
            .output("scores: float")
            .output("count: float")
            .attr("Tboxes: {float, uint8}")
            .attr("Tscores: {float, uint8}")
            .attr("Tanchors: {float, uint8}")
    },
    prepare,
);

struct Options {
    max_detections: usize,
    classes_per_detection: usize,
    classes: usize,
    /// In regular mode, where each class has its own suppression: the most detections of one class.
    detections_per_class: Option<usize>,
    score_threshold: f32,
    iou_threshold: f32,
    /// What divides an encoding's y, x, height and width.
    scales: [f32; 4],
}

impl Options {
    fn of(attributes: &Attributes) -> Result<Self> {
        let has = |name| attributes.get(name).is_some();
        let is_regular = has("use_regular_nms") && attributes.bool("use_regular_nms")?;
        let detections_per_class = match (is_regular, has("detections_per_class")) {
            (false, _) => None,
            (true, false) => Some(100),
            (true, true) => Some(attributes.at_least("detections_per_class", 1)?),
        };
        let iou_threshold = attributes.float("nms_iou_threshold")?;
        ensure!(
            iou_threshold > 0.0 && iou_threshold <= 1.0,
            "Option nms_iou_threshold must be above 0 and at most 1, but is {iou_threshold}."
        );
        let [y, x, h, w] =
            ["y_scale", "x_scale", "h_scale", "w_scale"].map(|s| attributes.float(s));
        Ok(Self {
            max_detections: attributes.at_least("max_detections", 0)?,
            classes_per_detection: attributes.at_least("max_classes_per_detection", 1)?,
            classes: attributes.at_least("num_classes", 1)?,
            detections_per_class,
            score_threshold: attributes.float("nms_score_threshold")?,
            iou_threshold,
            scales: [y?, x?, h?, w?],
        })
    }
}

fn prepare(node: &Prepare) -> Result<Step> {
    let options = Options::of(node.attributes)?;
    let (encodings, scores) = (node.input(0)?, node.input(1)?);
    let [batch, boxes, values] = encodings.dims()?;
    ensure!(
        batch == 1 && values >= 4,
        "{} must have shape [1, boxes, 4 or more], but has {:?}.",
        encodings.info,
        encodings.shape
    );
    let has_background = scores.dims::<3>()?[2] > options.classes;
    scores.expect_shape(&[1, boxes, options.classes + usize::from(has_background)])?;
    node.input(2)?.expect_shape(&[boxes, 4])?;

    let rows = element_count(&[options.max_detections, options.classes_per_detection])?;
    let shapes = vec![vec![1, rows, 4], vec![1, rows], vec![1, rows], vec![1]];
    let mut detector = Detector { options, queue: BinaryHeap::new(), detections: Vec::new() };
    Ok(Step::with_outputs(shapes, move |run| detector.run(run)))
}

/// A tensor as rows of real numbers.
#[derive(Clone, Copy)]
enum Rows<'a> {
    Float { values: &'a [f32], width: usize },
    Quantized { values: &'a [u8], width: usize, affine: Affine },
}

impl<'a> Rows<'a> {
    fn of(view: TensorView<'a>) -> Result<Self> {
        let width = view.shape.last().copied().unwrap_or(1);
        Ok(match view.info.element_type {
            ElementType::Float32 => Self::Float { values: view.data()?, width },
            _ => Self::Quantized { values: view.data()?, width, affine: view.info.affine()? },
        })
    }

    fn at(self, row: usize, column: usize) -> f32 {
        match self {
            Self::Float { values, width } => values[row * width + column],
            Self::Quantized { values, width, affine } => {
                affine.dequantize(values[row * width + column].into())
            }
        }
    }

    /// The largest value of a row from column `first` on.
    fn largest(self, row: usize, first: usize) -> f32 {
        match self {
            Self::Float { values, width } => {
                largest(&values[row * width..][first..width], f32::NEG_INFINITY)
            }
            Self::Quantized { values, width, affine } => {
                affine.dequantize(largest(&values[row * width..][first..width], 0).into())
            }
        }
    }
}

/// The largest value that is not NaN. Independent lanes let the compiler use vectors.
fn largest<T: Copy + PartialOrd>(values: &[T], lowest: T) -> T {
    let larger = |best: T, value: T| if value > best { value } else { best };
    let Some(last) = values.last_chunk::<16>() else {
        return values.iter().copied().fold(lowest, larger);
    };
    let mut lanes = [lowest; 16];
    for chunk in values.as_chunks::<16>().0.iter().chain([last]) {
        lanes = std::array::from_fn(|lane| larger(lanes[lane], chunk[lane]));
    }
    lanes.into_iter().fold(lowest, larger)
}

/// A box with one class, or with the best of all its classes, which then ranks before them.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Candidate {
    class: Option<u32>,
    index: u32,
}

struct Detector {
    options: Options,
    queue: BinaryHeap<Ranked<Candidate>>,
    detections: Vec<(Ranked<Candidate>, Corners)>,
}

/// The inputs of one run.
struct Predictions<'a> {
    encodings: Rows<'a>,
    scores: Rows<'a>,
    anchors: Rows<'a>,
    count: usize,
    /// The column of class 0, which follows the background's if there is one.
    first_class: usize,
    classes: usize,
}

impl Predictions<'_> {
    fn corners(&self, index: usize, scales: [f32; 4]) -> Corners {
        let offset = |i: usize| f64::from(self.encodings.at(index, i)) / f64::from(scales[i]);
        let anchor = |i: usize| f64::from(self.anchors.at(index, i));
        let [y, x] = [0, 1].map(|axis| (offset(axis) * anchor(axis + 2) + anchor(axis)) as f32);
        let [up, aside] = [2, 3].map(|size| (0.5 * offset(size).exp() * anchor(size)) as f32);
        [y - up, x - aside, y + up, x + aside]
    }

    fn classes_of(&self, index: u32) -> impl Iterator<Item = Ranked<Candidate>> {
        (0..self.classes).map(move |class| Ranked {
            score: self.scores.at(index as usize, self.first_class + class),
            item: Candidate { class: Some(class as u32), index },
        })
    }
}

impl Detector {
    fn run(&mut self, run: &mut Run) -> Result<()> {
        let (scores, classes) = (run.input_view(1)?, self.options.classes);
        let predictions = Predictions {
            encodings: Rows::of(run.input_view(0)?)?,
            scores: Rows::of(scores)?,
            anchors: Rows::of(run.input_view(2)?)?,
            count: scores.shape[1],
            first_class: scores.shape[2] - classes,
            classes,
        };
        self.select(&predictions)?;
        self.write(&predictions, run)
    }

    fn select(&mut self, predictions: &Predictions) -> Result<()> {
        let Self { options, queue, detections } = self;
        let passes = |candidate: &Ranked<Candidate>| candidate.score >= options.score_threshold;
        let best_of = |index| Ranked {
            score: predictions.scores.largest(index, predictions.first_class),
            item: Candidate { class: None, index: index as u32 },
        };
        queue.clear();
        reserve_heap(queue, predictions.count.max(predictions.classes))?;
        queue.extend((0..predictions.count).map(best_of).filter(passes));
        detections.clear();
        while detections.len() < options.max_detections
            && let Some(candidate) = queue.pop()
        {
            let Candidate { class, index } = candidate.item;
            if class.is_none() && options.detections_per_class.is_some() {
                reserve_heap(queue, predictions.classes)?;
                queue.extend(predictions.classes_of(index).filter(passes));
                continue;
            }
            let rivals = || detections.iter().filter(|other| other.0.item.class == class);
            if options.detections_per_class.is_some_and(|limit| rivals().count() >= limit) {
                continue;
            }
            let corners = predictions.corners(index as usize, options.scales);
            if !rivals()
                .any(|other| intersection_over_union(other.1, corners) > options.iou_threshold)
            {
                push(detections, (candidate, corners))?;
            }
        }
        Ok(())
    }

    /// In fast mode a detection has a row for each of its best classes; in regular mode it has one.
    fn write(&mut self, predictions: &Predictions, run: &mut Run) -> Result<()> {
        let [boxes, classes, scores] = [run.output::<f32>(0)?, run.output(1)?, run.output(2)?];
        [&mut *boxes, &mut *classes, &mut *scores].into_iter().for_each(|output| output.fill(0.0));
        let is_regular = self.options.detections_per_class.is_some();
        let rows_each = if is_regular { 1 } else { self.options.classes_per_detection };
        for (position, &(detection, corners)) in self.detections.iter().enumerate() {
            self.queue.clear();
            if is_regular {
                self.queue.push(detection);
            } else {
                let all = predictions.classes_of(detection.item.index);
                self.queue.extend(all.filter(|class| !class.score.is_nan()));
            }
            for row in position * rows_each..(position + 1) * rows_each {
                let Some(Ranked { score, item }) = self.queue.pop() else { break };
                boxes[4 * row..][..4].copy_from_slice(&corners);
                (classes[row], scores[row]) = (item.class.unwrap_or(0) as f32, score);
            }
        }
        run.output(3)?.fill(self.detections.len() as f32);
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ops::testing::{OpTest, result, tensor};

    /// Three boxes with a background and two classes. The first two boxes coincide.
    fn detect() -> OpTest {
        let anchors: [f32; 12] = [1., 1., 2., 2., 1., 1., 2., 2., 8., 8., 2., 4.];
        let mut test = OpTest::new("TFLite_Detection_PostProcess")
            .input(tensor(&[1, 3, 4], &[0_f32; 12]))
            .input(tensor(&[1, 3, 3], &[9_u8, 8, 1, 9, 3, 6, 9, 0, 4]).quantized(0.125, 0))
            .input(tensor(&[3, 4], &anchors))
            .option("max_detections", 3)
            .option("max_classes_per_detection", 1)
            .option("num_classes", 2)
            .option("nms_score_threshold", 0.25)
            .option("nms_iou_threshold", 0.5);
        for scale in ["y_scale", "x_scale", "h_scale", "w_scale"] {
            test = test.option(scale, 10.0).output(result(ElementType::Float32));
        }
        test
    }

    fn outputs(test: OpTest) -> Vec<Vec<f32>> {
        test.run_all().iter().map(|output| output.values()).collect()
    }

    #[test]
    fn fast_mode_suppresses_across_classes() {
        let outputs = outputs(detect());
        assert_eq!(outputs[0], [0., 0., 2., 2., 7., 6., 9., 10., 0., 0., 0., 0.]);
        assert_eq!(outputs[1..], [vec![0., 1., 0.], vec![1., 0.5, 0.], vec![2.]]);
    }

    #[test]
    fn a_detection_lists_its_best_classes() {
        let outputs = outputs(detect().option("max_classes_per_detection", 2));
        assert_eq!(outputs[1], [0., 1., 1., 0., 0., 0.]);
        assert_eq!(outputs[2], [1., 0.125, 0.5, 0., 0., 0.]);
    }

    #[test]
    fn regular_mode_suppresses_and_counts_within_each_class() {
        let regular = detect().option("use_regular_nms", true);
        assert_eq!(outputs(regular.clone())[1..3], [[0., 1., 1.], [1., 0.75, 0.5]]);
        assert_eq!(outputs(regular.option("detections_per_class", 1))[2], [1., 0.75, 0.]);
    }

    #[test]
    fn scores_must_match_the_classes() {
        let error = detect().option("num_classes", 1).error();
        assert!(error.contains("must have shape [1, 3, 2], but has [1, 3, 3]"), "{error}");
    }

    #[test]
    fn the_largest_value_is_found_at_any_position() {
        for (len, position) in (1..40).flat_map(|len| (0..len).map(move |at| (len, at))) {
            let mut values = vec![f32::NAN; len];
            values[position] = 2.0;
            assert_eq!(largest(&values, f32::NEG_INFINITY), 2.0);
        }
    }
}
