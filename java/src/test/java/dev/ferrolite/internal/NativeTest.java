package dev.ferrolite.internal;

import static com.google.common.truth.Truth.assertThat;
import static dev.ferrolite.testing.Checks.assertIllegalArgument;
import static dev.ferrolite.testing.Checks.assertIllegalState;
import static dev.ferrolite.testing.TestData.direct;

import dev.ferrolite.testing.Models;
import java.nio.FloatBuffer;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;

/** The bridge's own checks, which stand behind those of the Java API. */
class NativeTest {
  @AutoClose private final ModelFile file = ModelFile.wrap(Models.doubling(2).build());
  @AutoClose private final Engine engine = new Engine(file, new Settings(), 1);

  @Test
  void aHandleThatNamesNothingOrAnotherKindIsRefused() {
    assertIllegalState(() -> Native.stepCount(0), "closed");
    assertIllegalState(() -> file.query(Native::stepCount), "closed");
  }

  @Test
  void aPanicBecomesAnException() {
    assertIllegalState(
        () -> file.query(handle -> Native.operatorCount(handle, 7)), "panicked", "index");
    assertThat(file.<Integer>query(handle -> Native.operatorCount(handle, 0))).isEqualTo(1);
  }

  @Test
  void aCopyStaysWithinBothTheTensorAndTheJavaMemory() {
    assertIllegalArgument(
        () -> engine.write(0, transfer(new float[3], 0, 3)), "has 8 bytes, not 12");
    assertIllegalArgument(() -> engine.read(0, transfer(new float[2], 1, 2)), "capacity of 2");
    assertIllegalArgument(
        () -> engine.read(0, transfer(direct(8).asFloatBuffer(), -1, 2)), "capacity of 2");
    assertIllegalState(() -> engine.read(0, transfer(FloatBuffer.allocate(2), 0, 2)), "JVM");
  }

  private static Transfers transfer(Object floats, int offset, int count) {
    Transfers transfers = new Transfers();
    transfers.add(0, floats, Float.BYTES, offset, count);
    return transfers;
  }
}
