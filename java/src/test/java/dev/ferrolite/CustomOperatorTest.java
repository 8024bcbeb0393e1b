package dev.ferrolite;

import static com.google.common.truth.Truth.assertThat;
import static dev.ferrolite.testing.Checks.assertFails;
import static dev.ferrolite.testing.Checks.assertIllegalArgument;
import static dev.ferrolite.testing.Checks.assertIllegalState;
import static dev.ferrolite.testing.Checks.awaitCollection;
import static dev.ferrolite.testing.TestData.directFloats;
import static dev.ferrolite.testing.TestData.floatsIn;
import static org.tensorflow.lite.DataType.FLOAT32;
import static org.tensorflow.lite.DataType.INT32;
import static org.tensorflow.lite.DataType.STRING;

import dev.ferrolite.CustomOperator.Kernel;
import dev.ferrolite.CustomOperator.ShapeRule;
import dev.ferrolite.graph.Graph;
import dev.ferrolite.graph.OpDef;
import dev.ferrolite.testing.GraphBuilder;
import dev.ferrolite.testing.ModelBuilder;
import dev.ferrolite.testing.Models;
import dev.ferrolite.testing.Op;
import dev.ferrolite.testing.TensorBuilder;
import java.io.IOException;
import java.lang.ref.WeakReference;
import java.nio.ByteBuffer;
import java.nio.FloatBuffer;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.List;
import java.util.Queue;
import java.util.function.Consumer;
import java.util.stream.Stream;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;
import org.tensorflow.lite.Interpreter;

class CustomOperatorTest {
  private static final OpDef NEGATE =
      OpDef.builder("Negate").input("x: float").output("y: float32").build();
  private static final ShapeRule SAME_SHAPE = node -> new int[][] {node.input(0).shape()};
  private static final Kernel NEGATION =
      (node, outputs) -> {
        FloatBuffer y = outputs.get(0).buffer().asFloatBuffer();
        for (float x : node.input(0).floats()) {
          y.put(-x);
        }
      };

  /** What the operator of {@link #interpreter} does first in each of its next calls. */
  private final Queue<Kernel> mischief = new ArrayDeque<>();

  @AutoClose
  private final Interpreter interpreter =
      load(
          SAME_SHAPE,
          (node, outputs) -> {
            if (!mischief.isEmpty()) {
              mischief.remove().run(node, outputs);
            }
            NEGATION.run(node, outputs);
          });

  @Test
  void runsBetweenBuiltinOperatorsAtAnyShape() {
    assertWorks();
    TensorValue result = Outputs.run(interpreter, new float[][] {{1}, {2}, {3}}).get(0);
    assertThat(result.shape()).isEqualTo(new int[] {3, 1});
    assertThat(result.floats()).isEqualTo(new float[] {-4, -8, -12});
  }

  @Test
  void survivesACollectionAndSeesDenormals() {
    System.gc();
    float[] product = {Float.MIN_NORMAL};
    mischief.add((node, outputs) -> product[0] *= 0.5f);
    assertWorks();
    assertThat(product[0]).isEqualTo(Float.MIN_NORMAL / 2);
  }

  static Stream<Throwable> throwables() {
    return Stream.of(
        new IOException("checked"), new ArithmeticException("unchecked"), new OutOfMemoryError());
  }

  @ParameterizedTest
  @MethodSource("throwables")
  void whatItThrowsIsTheCause(Throwable thrown) {
    mischief.add(
        (node, outputs) -> {
          if (thrown instanceof Exception exception) {
            throw exception;
          }
          throw (Error) thrown;
        });
    assertThat(failedRun(thrown.toString(), "Node number 1 (Negate) failed to invoke."))
        .isSameInstanceAs(thrown);
    assertWorks();
  }

  @Test
  void endlessRecursionIsAnException() {
    mischief.add((node, outputs) -> recurse());
    assertThat(failedRun()).isInstanceOf(StackOverflowError.class);
    mischief.add((node, outputs) -> runNestedInterpreters());
    failedRun("run each other over 4 deep");
    assertWorks();
  }

  static Stream<Consumer<Interpreter>> reentries() {
    return Stream.of(
        Interpreter::close,
        Interpreter::allocateTensors,
        Interpreter::resetVariableTensors,
        self -> self.run(directFloats(5, 6), directFloats(0, 0)),
        self -> self.resizeInput(0, new int[] {9}),
        self -> self.getOutputTensor(0).asReadOnlyBuffer());
  }

  @ParameterizedTest
  @MethodSource("reentries")
  void usingItsOwnInterpreterIsRefusedAndHarmless(Consumer<Interpreter> reentry) {
    mischief.add(
        (node, outputs) ->
            assertIllegalState(() -> reentry.accept(interpreter), "that is calling it"));
    assertWorks();
    assertThat(mischief).isEmpty();
    assertWorks();
  }

  @Test
  void itMayCancelItsOwnRun() {
    mischief.add((node, outputs) -> interpreter.setCancelled(true));
    assertThat(failedRun("Client requested cancel")).isNull();
  }

  @Test
  void buffersThatItKeepsAreItsOwn() {
    List<ByteBuffer> kept = new ArrayList<>();
    mischief.add(
        (node, outputs) -> kept.addAll(List.of(node.input(0).buffer(), outputs.get(0).buffer())));
    assertWorks();
    interpreter.run(new float[1000], null);
    interpreter.close();
    kept.get(1).putFloat(0, 7);
    assertThat(floatsIn(kept.get(0))).isEqualTo(new float[] {2, 4});
    assertThat(floatsIn(kept.get(1))).isEqualTo(new float[] {7, -4});
  }

  @Test
  void anAbandonedInterpreterIsCollectedThoughItsOperatorRefersToIt() throws InterruptedException {
    awaitCollection(selfReferring());
  }

  @Test
  void aWrongShapeNamesTheCause() {
    assertRuleRefused(node -> null, "The shape rule gave null.");
    assertRuleRefused(node -> new int[][] {null}, "The shape rule gave [null].");
    assertRuleRefused(node -> new int[0][], "gave 0 shapes for 1 outputs");
    assertRuleRefused(node -> new int[][] {{2, -1}}, "[2, -1], which has a negative size");
    assertRuleRefused(node -> new int[][] {{1 << 20, 1 << 20}}, "Tensor 'negated'");
    try (Interpreter tooSmall = load(node -> new int[][] {{1}}, NEGATION)) {
      assertIllegalArgument(() -> tooSmall.run(new float[2], null), "BufferOverflowException");
    }
  }

  @Test
  void whatTheShapeRuleThrowsIsTheCauseUntilAValidResize() {
    IOException refusal = new IOException("pairs only");
    ShapeRule pairsOnly =
        node -> {
          if (node.input(0).numElements() != 2) {
            throw refusal;
          }
          return SAME_SHAPE.outputShapes(node);
        };
    try (Interpreter pairs = load(pairsOnly, NEGATION)) {
      Throwable error =
          assertFails(IllegalStateException.class, () -> pairs.run(new float[3], null));
      assertThat(error).hasCauseThat().isSameInstanceAs(refusal);
      assertThat(Outputs.run(pairs, new float[] {1, 2}).get(0).floats()[1]).isEqualTo(-8);
    }
  }

  @Test
  void aShapeMayDependOnValues() {
    ShapeRule firstValue = node -> new int[][] {{(int) node.input(0).floats()[0]}};
    try (Interpreter sized = load(firstValue, (node, outputs) -> {})) {
      assertThat(Outputs.run(sized, new float[] {3, 0}).get(0).floats()).isEqualTo(new float[6]);
      assertThat(Outputs.run(sized, new float[] {2, 0}).get(0).floats()).isEqualTo(new float[4]);
    }
  }

  @Test
  void seesListsOmittedInputsOptionsAndSeveralOutputs() {
    GraphBuilder graph = new ModelBuilder().subgraph("main");
    TensorBuilder word = graph.input("word", STRING, 1);
    graph
        .custom("Measure", null, word, word)
        .customOptions(new byte[] {42})
        .to(graph.output("length", INT32), graph.output("option", INT32));
    OpDef.Builder def =
        OpDef.builder("Measure").optionalInput("bias: T").input("words: N * string");
    Kernel measure =
        (node, outputs) -> {
          assertThat(node.input(0)).isNull();
          assertThat(node.attributes()).containsEntry("N", 2L);
          outputs.get(0).buffer().putInt(node.input(node.numInputs() - 1).strings()[0].length());
          outputs
              .get(1)
              .buffer()
              .putInt(((ByteBuffer) node.attributes().get("custom_options")).get());
        };
    CustomOperator operator =
        new CustomOperator(
            def.output("a: U").output("b: U").build(), node -> new int[2][0], measure);
    try (Interpreter measuring = new Interpreter(graph.model().build(), with(operator))) {
      Outputs outputs = Outputs.run(measuring, new String[] {"hello"});
      assertThat(outputs.get("length").longs()).isEqualTo(new long[] {5});
      assertThat(outputs.get("option").longs()).isEqualTo(new long[] {42});
    }
  }

  @Test
  void nodesAreHeldToTheOpDef() {
    assertDefRefused(
        OpDef.builder("Negate").input("x: int32").output("y: T"),
        "Tensor 'doubled' must have type INT32, but has FLOAT32.");
    assertDefRefused(
        OpDef.builder("Negate").input("x: T").input("z: T").output("y: T"),
        "Negate takes 2 inputs, but has 1.");
    assertDefRefused(OpDef.builder("Other"), "unresolved custom op: Negate");
    assertIllegalArgument(() -> OpDef.builder("A").input("x"), "'x' is not an arg");
    assertIllegalArgument(() -> OpDef.builder("A").output("x: flaot"), "'flaot'", "float32");
  }

  @Test
  void theOpDefOfAnUnknownNodeServesToo() {
    try (Graph graph = Graph.load(model())) {
      OpDef anything = graph.operation("negated").opDef();
      try (Interpreter lenient =
          new Interpreter(model(), with(new CustomOperator(anything, SAME_SHAPE, NEGATION)))) {
        assertThat(Outputs.run(lenient, new float[] {1}).get(0).floats()[0]).isEqualTo(-4);
      }
    }
  }

  @Test
  @SuppressWarnings("deprecation")
  void itMustBeAttachedOnceAndBeforeLoading() {
    CustomOperator operator = new CustomOperator(NEGATE, SAME_SHAPE, NEGATION);
    assertIllegalArgument(
        () -> new Interpreter(model(), with(operator).addDelegate(operator)), "named 'Negate'");
    try (Interpreter plain = new Interpreter(Models.doubling(1).build())) {
      assertIllegalArgument(() -> plain.modifyGraphWithDelegate(operator), "constructor's options");
    }
  }

  /** Doubles a pair of floats, negates it with the custom operator, and doubles it again. */
  private static ByteBuffer model() {
    GraphBuilder graph = new ModelBuilder().subgraph("main");
    TensorBuilder input = graph.input("input", FLOAT32, 2);
    TensorBuilder doubled = graph.tensor("doubled", FLOAT32, 2);
    TensorBuilder negated = graph.tensor("negated", FLOAT32, 2);
    graph.operator(Op.ADD, input, input).to(doubled);
    graph.custom("Negate", doubled).to(negated);
    graph.operator(Op.ADD, negated, negated).to(graph.output("output", FLOAT32, 2));
    return graph.model().build();
  }

  private static Interpreter.Options with(CustomOperator operator) {
    return new Interpreter.Options().setCancellable(true).addDelegate(operator);
  }

  private static Interpreter load(ShapeRule rule, Kernel kernel) {
    return new Interpreter(model(), with(new CustomOperator(NEGATE, rule, kernel)));
  }

  private static WeakReference<Interpreter> selfReferring() {
    Interpreter[] self = new Interpreter[1];
    self[0] = load(SAME_SHAPE, (node, outputs) -> self[0].getInputTensorCount());
    self[0].run(new float[2], null);
    return new WeakReference<>(self[0]);
  }

  private static void runNestedInterpreters() {
    try (Interpreter inner = load(SAME_SHAPE, (node, outputs) -> runNestedInterpreters())) {
      inner.run(new float[2], null);
    }
  }

  private static int recurse() {
    return recurse() + 1;
  }

  private static void assertRuleRefused(ShapeRule rule, String fragment) {
    assertIllegalState(() -> load(rule, NEGATION), fragment, "(Negate) failed to prepare.");
  }

  private static void assertDefRefused(OpDef.Builder def, String fragment) {
    CustomOperator operator = new CustomOperator(def.build(), SAME_SHAPE, NEGATION);
    assertIllegalState(() -> new Interpreter(model(), with(operator)), fragment);
  }

  /** Returns the cause. */
  private Throwable failedRun(String... fragments) {
    return assertFails(
            IllegalArgumentException.class, () -> interpreter.run(new float[2], null), fragments)
        .getCause();
  }

  private void assertWorks() {
    ByteBuffer output = directFloats(0, 0);
    interpreter.run(directFloats(1, 2), output);
    assertThat(floatsIn(output)).isEqualTo(new float[] {-4, -8});
    assertThat(output.remaining()).isEqualTo(0);
  }
}
