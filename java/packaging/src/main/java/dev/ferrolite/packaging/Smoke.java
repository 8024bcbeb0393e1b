package dev.ferrolite.packaging;

import java.io.File;
import java.nio.ByteBuffer;
import java.util.Arrays;
import org.tensorflow.lite.Interpreter;

/** A small application: it draws a seven, and has the bundled digit classifier read it. */
public final class Smoke {
  /** What {@link #main} prints if all is well. */
  public static final String SUCCESS = "The model read a seven.";

  /** The score that LiteRT 2.4.1 gives the drawing for being a seven. */
  public static final float LITERT_SCORE = 0.988551f;

  public static final float TOLERANCE = 1e-4f;

  private Smoke() {}

  /** Takes the path of digits.tflite. */
  public static void main(String[] arguments) {
    float[] scores = classifySeven(new File(arguments[0]));
    if (!(Math.abs(scores[7] - LITERT_SCORE) < TOLERANCE)) {
      throw new AssertionError("Wrong scores: " + Arrays.toString(scores));
    }
    if (!refusesABadModel()) {
      throw new AssertionError("A buffer of zeros was taken for a model.");
    }
    System.out.println(SUCCESS);
  }

  /** Returns the score of each digit. */
  public static float[] classifySeven(File model) {
    float[][] scores = new float[1][10];
    Interpreter.Options options = new Interpreter.Options().setNumThreads(2);
    try (Interpreter interpreter = new Interpreter(model, options)) {
      interpreter.run(new float[][][][] {drawSeven()}, scores);
    }
    return scores[0];
  }

  static float[][][] drawSeven() {
    float[][][] pixels = new float[28][28][1];
    for (int y = 8; y < 25; y++) {
      boolean isBar = y < 10;
      int right = isBar ? 19 : 19 - (y - 10) / 2;
      for (int x = isBar ? 7 : right - 1; x <= right; x++) {
        pixels[y][x][0] = 1;
      }
    }
    return pixels;
  }

  private static boolean refusesABadModel() {
    try {
      new Interpreter(ByteBuffer.allocateDirect(64)).close();
      return false;
    } catch (IllegalArgumentException expected) {
      return true;
    }
  }
}
