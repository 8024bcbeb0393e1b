package dev.ferrolite.benchmarks;

import static dev.ferrolite.testing.TestData.direct;

import java.io.File;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.concurrent.TimeUnit;
import org.tensorflow.lite.Interpreter;

/**
 * Prints how many times as long ten times the batch takes, on one thread, for models of one input.
 *
 * <p>The single batch is timed in two ways: on the same buffers again and again, which then stay in
 * the caches, and on ten sets of buffers in turn, as many bytes as the large batch has.
 */
public final class BatchBenchmark {
  private static final int FACTOR = 10;
  private static final int ROUNDS = 51;
  private static final long ROUND_NANOSECONDS = TimeUnit.MILLISECONDS.toNanos(10);

  private BatchBenchmark() {}

  public static void main(String[] args) {
    for (String path : args) {
      File model = new File(path);
      try (Interpreter single = new Interpreter(model, oneThread());
          Interpreter batch = new Interpreter(model, oneThread())) {
        int[] shape = batch.getInputTensor(0).shape();
        shape[0] *= FACTOR;
        batch.resizeInput(0, shape);
        batch.allocateTensors();
        compare(model.getName(), single, batch);
      }
    }
  }

  private static Interpreter.Options oneThread() {
    return new Interpreter.Options().setNumThreads(1);
  }

  /** The cases alternate, because a machine's speed drifts. */
  private static void compare(String name, Interpreter single, Interpreter batch) {
    List<Call> singles = new ArrayList<>();
    while (singles.size() < FACTOR) {
      singles.add(new Call(single));
    }
    List<Call> whole = List.of(new Call(batch));
    double[] toRepeated = new double[ROUNDS];
    double[] toDistinct = new double[ROUNDS];
    for (int round = 0; round < ROUNDS; round++) {
      double repeated = nanosecondsPerCall(singles.subList(0, 1));
      double together = nanosecondsPerCall(whole);
      toRepeated[round] = together / repeated;
      toDistinct[round] = together / nanosecondsPerCall(singles);
    }
    System.out.printf(
        Locale.ROOT,
        "%s: %.2f times a call on the same buffers, %.2f times one of ten on their own%n",
        name,
        median(toRepeated),
        median(toDistinct));
  }

  private static double nanosecondsPerCall(List<Call> calls) {
    calls.get(0).run();
    long start = System.nanoTime();
    int count = 0;
    for (; System.nanoTime() - start < ROUND_NANOSECONDS; count += calls.size()) {
      calls.forEach(Call::run);
    }
    return (double) (System.nanoTime() - start) / count;
  }

  private static double median(double[] values) {
    Arrays.sort(values);
    return values[values.length / 2];
  }

  /** A run with buffers of its own. */
  private static final class Call {
    private final Interpreter interpreter;
    private final Object[] inputs;
    private final Map<Integer, Object> outputs = new HashMap<>();

    Call(Interpreter interpreter) {
      this.interpreter = interpreter;
      inputs = new Object[] {RandomInput.of(interpreter.getInputTensor(0))};
      for (int i = 0; i < interpreter.getOutputTensorCount(); i++) {
        outputs.put(i, direct(interpreter.getOutputTensor(i).numBytes()));
      }
    }

    void run() {
      outputs.values().forEach(output -> ((ByteBuffer) output).rewind());
      interpreter.runForMultipleInputsOutputs(inputs, outputs);
    }
  }
}
