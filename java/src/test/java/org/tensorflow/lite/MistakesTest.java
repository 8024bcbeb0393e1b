package org.tensorflow.lite;

import static com.google.common.truth.Truth.assertThat;
import static dev.ferrolite.testing.Checks.assertFails;
import static dev.ferrolite.testing.Checks.assertIllegalArgument;
import static dev.ferrolite.testing.Checks.assertIllegalState;
import static dev.ferrolite.testing.TestData.direct;
import static org.junit.jupiter.params.provider.Arguments.arguments;
import static org.tensorflow.lite.DataType.FLOAT32;
import static org.tensorflow.lite.DataType.INT32;
import static org.tensorflow.lite.DataType.UINT8;

import dev.ferrolite.testing.GraphBuilder;
import dev.ferrolite.testing.ModelBuilder;
import dev.ferrolite.testing.Op;
import dev.ferrolite.testing.TensorBuilder;
import java.nio.ByteBuffer;
import java.util.stream.Stream;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.Arguments;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.MethodSource;

/** Size, shape and type errors go on to say what the caller probably did. */
class MistakesTest {
  private static final int PIXELS = 8 * 8;

  @AutoClose private final Interpreter interpreter = new Interpreter(model());

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      textBlock =
          """
          192  | the buffer has one byte for each element, but FLOAT32 takes 4.
          256  | the buffer has 1 channel for each pixel, not 3.
          1024 | the buffer has 4 channels for each pixel, not 3.
          1200 | the buffer holds a picture of 10x10, not 8x8.
          720  | the buffer holds a picture of 60 pixels, not 8x8.
          1536 | the buffer holds a batch of 2, not 1, and a buffer never resizes an input.
          3072 | the buffer holds a picture of 16x16, not 8x8; or the buffer holds a batch of 4,
          5    | the buffer would fit input 1 ('levels').
          """)
  void aBufferOfTheWrongSize(int bytes, String cause) {
    assertIllegalArgument(
        () -> interpreter.run(direct(bytes), null),
        "with 768 bytes from a Java Buffer with " + bytes + " bytes.",
        "The tensor 'picture' is FLOAT32 [1, 8, 8, 3]. Likely cause: " + cause);
  }

  @Test
  void nothingIsGuessedWithoutAReason() {
    for (int bytes : new int[] {0, 7}) {
      assertThat(
              assertFails(
                  IllegalArgumentException.class, () -> interpreter.run(direct(bytes), null)))
          .hasMessageThat()
          .endsWith("is FLOAT32 [1, 8, 8, 3].");
    }
  }

  @Test
  void floatsForBytesAndBytesForFloats() {
    Tensor levels = interpreter.getInputTensor(1);
    String cause =
        "these are floats, but the tensor is quantized, with scale 0.5 and zero point 3.";
    assertIllegalArgument(() -> levels.setTo(direct(20)), "UINT8 [5]", cause);
    assertIllegalArgument(() -> levels.setTo(new float[5]), "UINT8 [5]", cause);
    assertIllegalArgument(
        () -> interpreter.run(new byte[1][8][8][3], null), "bytes, but the model works on floats.");
  }

  static Stream<Arguments> pictures() {
    return Stream.of(
        arguments(new float[8][8][3], "the value lacks the leading batch dimension."),
        arguments(new float[1][8][8], "the value lacks the last dimension, for the channels."),
        arguments(new float[1][8][8][1], "the value has 1 channel for each pixel, not 3."),
        arguments(new float[1][6][9][3], "the value holds a picture of 9x6, not 8x8."),
        arguments(new float[1][3][8][8], "the model takes the channels last."),
        arguments(new float[2][8][8][3], "the value holds a batch of 2, not 1."));
  }

  @ParameterizedTest
  @MethodSource("pictures")
  void anArrayThatResizesItsInputToNoAvail(Object picture, String cause) {
    assertIllegalState(
        () -> interpreter.run(picture, null),
        "Unexpected failure when preparing tensor allocations: ",
        "Input 'picture' is FLOAT32 [1, 8, 8, 3] in the model, but was given the shape [",
        "Likely cause: " + cause + "\nNode number");
    interpreter.run(new float[1][8][8][3], new float[1][2 * 3 * PIXELS]);
  }

  static Stream<Arguments> destinations() {
    return Stream.of(
        arguments(new float[6 * PIXELS], "the array lacks the leading batch dimension."),
        arguments(new float[1][1][6 * PIXELS], "has a batch dimension that the tensor lacks."),
        arguments(new float[2][8][8][3], "the array would fit output 1 ('pair')."),
        arguments(new byte[5], "the array would fit output 2 ('levels'); or these are bytes"),
        arguments(direct(5), "the buffer would fit output 2 ('levels')."));
  }

  @ParameterizedTest
  @MethodSource("destinations")
  void aWrongDestination(Object destination, String cause) {
    assertIllegalArgument(
        () -> interpreter.run(new float[1][8][8][3], destination),
        "The tensor 'flat' is FLOAT32 [1, 384]. Likely cause: ",
        cause);
  }

  /** Joins a picture to a constant one and flattens them, which works for one shape only. */
  private static ByteBuffer model() {
    GraphBuilder graph = new ModelBuilder().subgraph("main");
    TensorBuilder picture = graph.input("picture", FLOAT32, 1, 8, 8, 3);
    TensorBuilder black = graph.constant("black", FLOAT32, new float[3 * PIXELS], 1, 8, 8, 3);
    TensorBuilder flat = graph.output("flat", FLOAT32, 1, 6 * PIXELS);
    TensorBuilder pair = graph.output("pair", FLOAT32, 2, 8, 8, 3);
    graph.output(graph.input("levels", UINT8, 5).quantized(0.5f, 3));
    graph.operator(Op.CONCATENATION, picture, black).to(pair).options(0);
    graph
        .operator(Op.RESHAPE, pair, graph.constant("row", INT32, new int[] {1, 6 * PIXELS}, 2))
        .to(flat);
    return graph.model().build();
  }
}
