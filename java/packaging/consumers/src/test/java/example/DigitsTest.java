package example;

import static org.junit.jupiter.api.Assertions.assertEquals;

import dev.ferrolite.packaging.Smoke;
import java.io.File;
import org.junit.jupiter.api.Test;

class DigitsTest {
  @Test
  void theModelReadsASeven() {
    float[] scores = Smoke.classifySeven(new File(System.getProperty("model")));
    assertEquals(Smoke.LITERT_SCORE, scores[7], Smoke.TOLERANCE);
  }
}
