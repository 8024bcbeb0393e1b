package example;

import static org.junit.jupiter.api.Assertions.assertEquals;

import java.io.File;
import java.util.Collections;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.tensorflow.lite.DataType;
import org.tensorflow.lite.Interpreter;
import org.tensorflow.lite.support.tensorbuffer.TensorBuffer;

class SupportTest {
  @Test
  void tensorBuffersRunOnTheOnlyRuntime() throws Exception {
    var apis = getClass().getClassLoader().getResources("org/tensorflow/lite/DataType.class");
    assertEquals(1, Collections.list(apis).size());

    TensorBuffer picture = TensorBuffer.createFixedSize(new int[] {1, 28, 28, 1}, DataType.FLOAT32);
    TensorBuffer scores = TensorBuffer.createFixedSize(new int[] {1, 10}, DataType.FLOAT32);
    try (Interpreter interpreter = new Interpreter(new File(System.getProperty("model")))) {
      interpreter.run(picture.getBuffer(), scores.getBuffer());
    }
    assertEquals(1, IntStream.range(0, 10).mapToDouble(scores::getFloatValue).sum(), 1e-5);
  }
}
