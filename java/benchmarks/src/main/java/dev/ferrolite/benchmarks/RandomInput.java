package dev.ferrolite.benchmarks;

import static dev.ferrolite.testing.TestData.direct;

import java.nio.ByteBuffer;
import java.util.Random;
import org.tensorflow.lite.DataType;
import org.tensorflow.lite.Tensor;

/** Layers skip zeros, so a blank input would make them look too fast. */
final class RandomInput {
  private RandomInput() {}

  static ByteBuffer of(Tensor tensor) {
    Random random = new Random(1);
    ByteBuffer values = direct(tensor.numBytes());
    while (values.hasRemaining()) {
      if (tensor.dataType() == DataType.FLOAT32) {
        values.putFloat(random.nextFloat(-1, 1));
      } else {
        values.put((byte) random.nextInt());
      }
    }
    return values;
  }
}
