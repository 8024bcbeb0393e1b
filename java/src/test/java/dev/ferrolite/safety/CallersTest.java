package dev.ferrolite.safety;

import static com.google.common.truth.Truth.assertThat;
import static dev.ferrolite.testing.Checks.assertIllegalState;
import static java.nio.file.StandardCopyOption.REPLACE_EXISTING;
import static org.tensorflow.lite.DataType.FLOAT32;
import static org.tensorflow.lite.DataType.INT32;

import dev.ferrolite.Limits;
import dev.ferrolite.testing.GraphBuilder;
import dev.ferrolite.testing.ModelBuilder;
import dev.ferrolite.testing.Models;
import dev.ferrolite.testing.Op;
import dev.ferrolite.testing.TensorBuilder;
import dev.ferrolite.testing.TestData;
import java.io.File;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Random;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.FutureTask;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.condition.DisabledOnOs;
import org.junit.jupiter.api.condition.OS;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.tensorflow.lite.Interpreter;
import org.tensorflow.lite.Tensor;

/** Callers that do what they should not. */
class CallersTest {
  private static final int THREADS = 8;
  private static final int CALLS_PER_THREAD = 100;
  private static final int TABLE_LENGTH = 1000;

  /** The only failures that one thread may cause another. */
  private static final String RACE_MESSAGES =
      "(?s).*(already been closed|Invalid handle to TfLiteTensor|Client requested cancel"
          + "|hasn't been allocated).*";

  private final AtomicInteger rightResults = new AtomicInteger();

  @Test
  void threadsMixEveryCallOnOneInterpreter() throws Exception {
    ByteBuffer model = Models.doubling(1).build();
    Interpreter.Options options = new Interpreter.Options().setCancellable(true).setNumThreads(2);
    ExecutorService pool = Executors.newFixedThreadPool(THREADS);
    int rounds = Scale.of(10, 1000);
    try {
      for (int round = 0; round < rounds; round++) {
        Interpreter interpreter = new Interpreter(model, options);
        Tensor output = interpreter.getOutputTensor(0);
        List<Future<?>> callers = new ArrayList<>();
        for (int thread = 0; thread < THREADS; thread++) {
          Random random = new Random(round * THREADS + thread);
          callers.add(pool.submit(() -> callAtRandom(interpreter, output, random)));
        }
        for (Future<?> caller : callers) {
          caller.get();
        }
        interpreter.close();
      }
    } finally {
      pool.shutdown();
    }
    int calls = rounds * THREADS * CALLS_PER_THREAD;
    System.out.printf("%d mixed calls, with %d runs that ended well.%n", calls, rightResults.get());
    assertThat(rightResults.get()).isAtLeast(rounds);
  }

  @Test
  void aReadOnlyBufferKeepsItsValuesAfterResizeCloseAndCollection() {
    Interpreter interpreter = new Interpreter(Models.doubling(1).build());
    assertDoubles(interpreter, 3);
    ByteBuffer view = interpreter.getOutputTensor(0).asReadOnlyBuffer();
    assertDoubles(interpreter, 50_000);
    interpreter.close();
    System.gc();
    assertThat(TestData.floatsIn(view)).isEqualTo(new float[] {0, 2, 4});
  }

  @Test
  void overwritingTheModelBufferChangesValuesButNoIndex() {
    ByteBuffer model = reversing().build();
    try (Interpreter interpreter = new Interpreter(model)) {
      for (byte filler : new byte[] {-1, 0x7f, 0}) {
        byte[] bytes = new byte[model.capacity()];
        Arrays.fill(bytes, filler);
        model.put(0, bytes);
        interpreter.resizeInput(0, new int[] {TABLE_LENGTH + 1});
        interpreter.allocateTensors();
        assertReverses(interpreter);
      }
    }
  }

  @Test
  @DisabledOnOs(value = OS.WINDOWS, disabledReason = "It does not let go of a mapped file.")
  void aModelFileMayBeReplacedOrDeleted(@TempDir Path folder) throws IOException {
    GraphBuilder graph = new ModelBuilder().subgraph("main");
    float[] table = ramp(TABLE_LENGTH, 1);
    graph
        .operator(
            Op.GATHER, graph.constant("", FLOAT32, table, TABLE_LENGTH), graph.input("", INT32, 1))
        .to(graph.output("", FLOAT32, 1));
    File file = graph.model().writeTo(folder);
    try (Interpreter interpreter = new Interpreter(file)) {
      float[] output = new float[1];
      Files.move(Files.createFile(folder.resolve("empty")), file.toPath(), REPLACE_EXISTING);
      interpreter.run(new int[] {999}, output);
      assertThat(output[0]).isEqualTo(999f);
      Files.delete(file.toPath());
      interpreter.run(new int[] {5}, output);
      assertThat(output[0]).isEqualTo(5f);
    }
  }

  @ParameterizedTest
  @CsvSource({"16, 256", "32, 512"})
  void theDeepestCallsFitASmallStack(int depth, int stackKib) throws Exception {
    ByteBuffer model = HostileModels.nested(depth, false).build();
    Interpreter.Options options = new Interpreter.Options();
    options.addDelegate(new Limits().setCallDepth(depth));
    FutureTask<Boolean> task =
        new FutureTask<>(
            () -> {
              assertIllegalState(() -> new Interpreter(HostileModels.nested(99, false).build()));
              try (Interpreter interpreter = new Interpreter(model, options)) {
                boolean[] output = new boolean[1];
                interpreter.run(new boolean[] {true}, output);
                return output[0];
              }
            });
    int stackBytes = (stackKib << 10) * Integer.getInteger("stackFactor", 1);
    new Thread(null, task, "small stack", stackBytes).start();
    assertThat(task.get()).isTrue();
  }

  @Test
  void anInterruptedThreadGetsItsResultAndStaysInterrupted(@TempDir Path folder) {
    File file = Models.doubling(1).writeTo(folder);
    boolean isStillInterrupted;
    Thread.currentThread().interrupt();
    try (Interpreter interpreter =
        new Interpreter(file, new Interpreter.Options().setNumThreads(2))) {
      assertDoubles(interpreter, 100_000);
    } finally {
      isStillInterrupted = Thread.interrupted();
    }
    assertThat(isStillInterrupted).isTrue();
  }

  /** Checks that an interpreter of {@link Models#doubling} computes it at this length. */
  static void assertDoubles(Interpreter interpreter, int length) {
    float[] output = new float[length];
    interpreter.run(ramp(length, 1), output);
    assertThat(output).isEqualTo(ramp(length, 2));
  }

  private void callAtRandom(Interpreter interpreter, Tensor output, Random random) {
    for (int call = 0; call < CALLS_PER_THREAD; call++) {
      int length = random.nextInt(20) == 0 ? 40_000 : 1 + random.nextInt(9);
      try {
        switch (random.nextInt(8)) {
          case 0 -> interpreter.resizeInput(0, new int[] {length});
          case 1 -> interpreter.allocateTensors();
          case 2 -> interpreter.setCancelled(random.nextInt(4) == 0);
          case 3 -> assertWholeResult(TestData.floatsIn(output.asReadOnlyBuffer()));
          case 4 -> assertThat(interpreter.getInputTensor(0).shape()).hasLength(1);
          case 5 -> {
            if (random.nextInt(60) == 0) {
              interpreter.close();
            }
          }
          default -> {
            assertDoubles(interpreter, length);
            rightResults.incrementAndGet();
          }
        }
      } catch (IllegalArgumentException | IllegalStateException e) {
        assertThat(e).hasMessageThat().matches(RACE_MESSAGES);
      }
    }
  }

  /** An output holds zeros after an allocation, and otherwise all of some run's result. */
  private static void assertWholeResult(float[] values) {
    assertThat(values).isEqualTo(ramp(values.length, values[values.length - 1] == 0 ? 0 : 2));
  }

  /** Reverses its input by a list of indices that is too long to be taken for a shape. */
  private static ModelBuilder reversing() {
    GraphBuilder graph = new ModelBuilder().subgraph("main");
    int[] order = IntStream.range(0, TABLE_LENGTH).map(i -> TABLE_LENGTH - 1 - i).toArray();
    TensorBuilder input = graph.input("input", FLOAT32, TABLE_LENGTH);
    graph
        .operator(Op.GATHER, input, graph.constant("order", INT32, order, TABLE_LENGTH))
        .to(graph.output("reversed", FLOAT32, TABLE_LENGTH));
    TensorBuilder offsets = graph.constant("offsets", FLOAT32, ramp(TABLE_LENGTH, 1), TABLE_LENGTH);
    TensorBuilder first = graph.constant("first", INT32, new int[1], 1);
    TensorBuilder picked = graph.tensor("picked", FLOAT32, 1);
    graph.operator(Op.GATHER, input, first).to(picked);
    graph.operator(Op.ADD, picked, offsets).to(graph.output("sum", FLOAT32, TABLE_LENGTH));
    return graph.model();
  }

  private static void assertReverses(Interpreter interpreter) {
    float[] output = new float[TABLE_LENGTH];
    interpreter.run(ramp(TABLE_LENGTH, 1), output);
    for (int i = 0; i < TABLE_LENGTH; i++) {
      assertThat(output[i]).isEqualTo((float) (TABLE_LENGTH - 1 - i));
    }
  }

  private static float[] ramp(int length, int step) {
    float[] values = new float[length];
    for (int i = 0; i < length; i++) {
      values[i] = i * step;
    }
    return values;
  }
}
