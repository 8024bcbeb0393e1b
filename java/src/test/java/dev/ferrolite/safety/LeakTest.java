package dev.ferrolite.safety;

import static com.google.common.truth.Truth.assertWithMessage;
import static dev.ferrolite.testing.Checks.assertIllegalArgument;
import static dev.ferrolite.testing.Checks.assertIllegalState;

import dev.ferrolite.testing.Models;
import dev.ferrolite.testing.TestData;
import java.io.File;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.file.Files;
import java.nio.file.Path;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.condition.EnabledOnOs;
import org.junit.jupiter.api.condition.OS;
import org.tensorflow.lite.Interpreter;

/** Many cycles of create, resize, run and close leave the process as large as it was. */
@EnabledOnOs(OS.LINUX)
class LeakTest {
  private static final int CYCLES = Scale.of(2000, 100_000);
  private static final int WARM_UP_CYCLES = Scale.of(500, 20_000);

  /** Room for the JIT compiler and the allocator. In a soak it is 84 bytes for each cycle. */
  private static final long SLACK_KIB = 8 << 10;

  /** Enough floats for a worker thread to start. */
  private static final int SHARED_OUT_LENGTH = 1 << 16;

  private final File file;
  private final ByteBuffer buffer = Models.doubling(1).build();
  private final ByteBuffer recursive = HostileModels.nested(2, true).build();
  private final ByteBuffer garbage = TestData.direct(100);
  private final ByteBuffer floats = TestData.direct(4 * SHARED_OUT_LENGTH);
  private final Interpreter.Options twoThreads = new Interpreter.Options().setNumThreads(2);

  private record Usage(long residentKib, long threads, long descriptors, long mappings) {}

  LeakTest() throws IOException {
    Path folder = Files.createTempDirectory("ferrolite");
    folder.toFile().deleteOnExit();
    file = Models.doubling(1).writeTo(folder);
    file.deleteOnExit();
  }

  @Test
  void memoryThreadsAndDescriptorsStayFlat() throws Exception {
    ChildJvm.run(LeakTest.class);
  }

  public static void main(String[] args) throws Exception {
    LeakTest test = new LeakTest();
    Usage before = test.usageAfter(WARM_UP_CYCLES);
    Usage after = test.usageAfter(CYCLES);
    System.out.printf("Before %d cycles: %s%nAfter: %s%n", CYCLES, before, after);
    assertWithMessage("memory").that(after.residentKib).isAtMost(before.residentKib + SLACK_KIB);
    assertWithMessage("threads").that(after.threads).isAtMost(before.threads);
    assertWithMessage("descriptors").that(after.descriptors).isAtMost(before.descriptors);
    assertWithMessage("mappings").that(after.mappings).isEqualTo(0);
  }

  private Usage usageAfter(int cycles) throws IOException, InterruptedException {
    for (int i = 0; i < cycles; i++) {
      cycle(i);
    }
    // An abandoned interpreter holds its file's mapping until it is freed.
    for (int round = 0; round < 100 && (round < 5 || mappings() > 0); round++) {
      System.gc();
      Thread.sleep(50);
    }
    long descriptors = new File("/proc/self/fd").list().length;
    return new Usage(status("VmRSS:"), status("Threads:"), descriptors, mappings());
  }

  /** Of ten cycles, one also fails to construct twice, one uses threads, and some never close. */
  private void cycle(int number) {
    if (number % 10 == 0) {
      assertIllegalArgument(() -> new Interpreter(garbage));
      assertIllegalState(() -> new Interpreter(recursive));
    }
    Interpreter interpreter =
        number % 2 == 0 ? new Interpreter(buffer, twoThreads) : new Interpreter(file, twoThreads);
    if (number % 10 == 1) {
      interpreter.resizeInput(0, new int[] {SHARED_OUT_LENGTH});
      interpreter.run(floats.rewind(), null);
    }
    interpreter.resizeInput(0, new int[] {1 + number % 100});
    CallersTest.assertDoubles(interpreter, 1 + number % 100);
    if (number % 11 != 0) {
      interpreter.close();
    }
  }

  private long mappings() throws IOException {
    return Files.readAllLines(Path.of("/proc/self/maps")).stream()
        .filter(line -> line.endsWith(file.getPath()))
        .count();
  }

  private static long status(String key) throws IOException {
    return Files.readAllLines(Path.of("/proc/self/status")).stream()
        .filter(line -> line.startsWith(key))
        .mapToLong(line -> Long.parseLong(line.replaceAll("\\D", "")))
        .sum();
  }
}
