package dev.ferrolite.safety;

import static dev.ferrolite.testing.Checks.assertIllegalArgument;
import static dev.ferrolite.testing.Checks.assertIllegalState;

import dev.ferrolite.InterpreterPool;
import dev.ferrolite.Limits;
import dev.ferrolite.testing.ModelBuilder;
import dev.ferrolite.testing.Models;
import dev.ferrolite.testing.TemporaryProperty;
import java.nio.file.Path;
import java.util.Arrays;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.tensorflow.lite.Interpreter;

class LimitsTest {
  @Test
  void memoryIsLimitedWhenLoadingResizingAndRunning() {
    Limits megabyte = new Limits().setMemoryBytes(1_000_000);
    String cause = "above the limit of 1000000.";
    assertIllegalState(() -> load(Models.doubling(200_000), megabyte), cause);
    try (Interpreter interpreter = load(Models.doubling(1), megabyte)) {
      interpreter.resizeInput(0, new int[] {200_000});
      assertIllegalState(interpreter::allocateTensors, cause);
      // What an earlier size held is given back.
      for (int length = 50_000; length < 50_010; length++) {
        CallersTest.assertDoubles(interpreter, length);
      }
    }
    try (Interpreter interpreter = load(Models.repeating(), megabyte)) {
      assertIllegalArgument(() -> interpreter.run(new int[] {200_000}, null), cause, "(TILE)");
      interpreter.run(new int[] {100_000}, null);
    }
  }

  @Test
  void rankCanBeRaisedAndLowered() {
    int[] shape = new int[17];
    Arrays.fill(shape, 1);
    String cause = "Tensor 'input' has rank 17, above the limit of 16.";
    assertIllegalState(() -> load(Models.doubling(shape), new Limits()), cause);
    load(Models.doubling(shape), new Limits().setRank(17)).close();
    try (Interpreter interpreter = load(Models.doubling(1), new Limits().setRank(2))) {
      assertIllegalArgument(
          () -> interpreter.resizeInput(0, new int[] {1, 1, 1}), "rank 3, above the limit of 2.");
    }
  }

  @Test
  void callDepthCanBeRaisedAndLowered() {
    ModelBuilder model = HostileModels.nested(17, false);
    assertIllegalState(() -> load(model, new Limits()), "nest 17 deep, above the limit of 16.");
    assertIllegalState(() -> load(model, new Limits().setCallDepth(2)), "above the limit of 2.");
    load(model, new Limits().setCallDepth(17)).close();
  }

  @Test
  void nodesAreCountedInEveryWayToLoad(@TempDir Path folder) {
    ModelBuilder model = Models.chain(10);
    load(model, new Limits().setNodes(22)).close();
    Interpreter.Options options = with(new Limits().setNodes(21));
    String cause = "has 22 nodes (subgraphs, operators and tensors), above the limit of 21.";
    assertIllegalState(() -> new Interpreter(model.build(), options), cause);
    assertIllegalState(() -> new Interpreter(model.writeTo(folder), options), cause);
    assertIllegalState(() -> new InterpreterPool(model.build(), 2, options), cause);
  }

  @Test
  void aPropertyHoldsUnlessTheOptionsSetThatLimit() {
    TemporaryProperty.with(
        "ferrolite.limits.nodes",
        5,
        () -> {
          assertIllegalState(() -> new Interpreter(Models.chain(10).build()), "limit of 5.");
          assertIllegalState(() -> load(Models.chain(10), new Limits().setRank(4)), "limit of 5.");
          load(Models.chain(10), new Limits().setNodes(100)).close();
        });
  }

  @Test
  void limitsFromAFactoryAreRefusedBecauseTheyComeTooLate() {
    Interpreter.Options options = new Interpreter.Options();
    options.addDelegateFactory(flavor -> new Limits());
    assertIllegalArgument(
        () -> new Interpreter(Models.doubling(1).build(), options), "given to addDelegate");
  }

  @Test
  void aLimitThatMakesNoSenseIsRefused() {
    assertIllegalArgument(() -> new Limits().setNodes(0), "nodes must be positive, but is 0.");
    assertIllegalArgument(
        () -> load(Models.doubling(1), new Limits().setRank(32)), "must be in 1..=31, but is 32.");
    TemporaryProperty.with(
        "ferrolite.limits.memoryBytes",
        "2g",
        () -> assertIllegalArgument(() -> load(Models.doubling(1), new Limits()), "is \"2g\"."));
  }

  private static Interpreter load(ModelBuilder model, Limits limits) {
    return new Interpreter(model.build(), with(limits));
  }

  private static Interpreter.Options with(Limits limits) {
    return new Interpreter.Options().addDelegate(limits);
  }
}
