package dev.ferrolite;

import static com.google.common.truth.Truth.assertThat;
import static dev.ferrolite.testing.Checks.assertFails;
import static dev.ferrolite.testing.Checks.assertIllegalArgument;
import static dev.ferrolite.testing.Checks.assertIllegalState;
import static org.tensorflow.lite.DataType.FLOAT32;
import static org.tensorflow.lite.DataType.INT64;
import static org.tensorflow.lite.DataType.INT8;
import static org.tensorflow.lite.DataType.STRING;
import static org.tensorflow.lite.DataType.UINT8;

import dev.ferrolite.testing.GraphBuilder;
import dev.ferrolite.testing.ModelBuilder;
import dev.ferrolite.testing.Models;
import dev.ferrolite.testing.TensorBuilder;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.HexFormat;
import java.util.Map;
import java.util.NoSuchElementException;
import java.util.function.Consumer;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.tensorflow.lite.DataType;
import org.tensorflow.lite.Interpreter;
import org.tensorflow.lite.InterpreterApi;

class OutputsTest {
  @Test
  void outputsHaveTheNamesOfTensorsOrOfTheSignature() {
    float[] a = {1, 2};
    float[] b = {3, 4};
    try (InterpreterApi interpreter = InterpreterApi.create(Models.sumAndProduct().build(), null)) {
      Outputs byTensor = Outputs.runForMultipleInputs(interpreter, new Object[] {a, b});
      assertThat(byTensor.names()).containsExactly("sum", "product").inOrder();
      assertThat(byTensor.get("product").floats()).isEqualTo(new float[] {3, 8});
      assertFails(NoSuchElementException.class, () -> byTensor.get("plus"), "[sum, product]");

      Outputs bySignature = Outputs.runSignature(interpreter, Map.of("x", b, "y", b), null);
      assertThat(bySignature.get("plus").floats()).isEqualTo(new float[] {6, 8});
      assertThat(byTensor.get(0).floats()).isEqualTo(new float[] {4, 6});
    }
  }

  @Test
  void aSignatureMayHaveASubgraphOfItsOwn() {
    try (Interpreter interpreter = new Interpreter(Models.withLookup(Models.chain(1)).build())) {
      Outputs outputs = Outputs.runSignature(interpreter, Map.of("index", new int[] {2}), "lookup");
      assertThat(outputs.get("value").floats()).isEqualTo(new float[] {30});
    }
  }

  @Test
  void shapesFollowValuesAndOutliveTheInterpreter() {
    Interpreter interpreter = new Interpreter(Models.repeating().build());
    TensorValue twice = Outputs.run(interpreter, new int[] {2}).get("output");
    TensorValue never = Outputs.run(interpreter, new int[] {0}).get("output");
    interpreter.close();
    assertThat(twice.toString()).isEqualTo("'output' FLOAT32 [4]");
    assertThat(twice.floats()).isEqualTo(new float[] {1, 2, 1, 2});
    assertThat(twice.buffer().isReadOnly()).isTrue();
    assertThat(never.floats()).isEmpty();
    assertIllegalState(() -> Outputs.run(interpreter, new int[1]), "already been closed");
  }

  @ParameterizedTest
  @CsvSource({
    "BOOL, 0002, 0, 1",
    "INT2, 06, -2, 1",
    "INT4, 79, -7, 7",
    "UINT4, 79, 9, 7",
    "INT8, ff7f, -1, 127",
    "UINT8, ff7f, 255, 127",
    "INT16, ffff0001, -1, 256",
    "UINT16, ffff0001, 65535, 256",
    "INT32, ffffffff02000000, -1, 2",
    "UINT32, 0000008002000000, 2147483648, 2",
    "UINT64, 00000000000000800200000000000000, 9223372036854775808, 2",
    "FLOAT16, 00c10100, -2.5, 0x1p-24",
    "FLOAT16, 00fc017e, -Infinity, NaN",
    "BFLOAT16, 20c0803f, -2.5, 1",
    "FLOAT64, 00000000000004c0000000000000f03f, -2.5, 1"
  })
  void everyRealTypeReadsAsFloats(DataType type, String stored, float first, float second) {
    assertThat(echo(type, stored, tensor -> {}, 2).floats()).isEqualTo(new float[] {first, second});
  }

  @Test
  void quantizedValuesAreDequantized() {
    TensorValue perTensor = echo(UINT8, "00ff", tensor -> tensor.quantized(0.5f, 5), 2);
    assertThat(perTensor.floats()).isEqualTo(new float[] {-2.5f, 125});
    assertThat(perTensor.longs()).isEqualTo(new long[] {0, 255});
    TensorValue perChannel =
        echo(INT8, "0102030405060708", tensor -> tensor.quantizedAlong(1, 1, 10), 2, 2, 2);
    assertThat(perChannel.floats()).isEqualTo(new float[] {1, 2, 30, 40, 5, 6, 70, 80});
  }

  @Test
  void integersAreExactAndOtherKindsAreRefused() {
    assertThat(echo(INT64, "ffffffffffffff7f", tensor -> {}).longs()[0]).isEqualTo(Long.MAX_VALUE);
    TensorValue real = echo(FLOAT32, "00000000", tensor -> {});
    assertIllegalState(real::longs, "'value' FLOAT32 [] cannot be read as integers");
    assertIllegalState(real::strings, "cannot be read as strings");
    try (Interpreter interpreter = new Interpreter(Models.identity(STRING, 2).build())) {
      TensorValue words = Outputs.run(interpreter, new String[] {"", "gr\u00fcn"}).get(0);
      assertThat(words.strings()).asList().containsExactly("", "gr\u00fcn").inOrder();
      assertIllegalState(words::floats, "cannot be read as real numbers");
      assertIllegalArgument(() -> Outputs.run(interpreter, null), "Null inputs");
    }
  }

  private static TensorValue echo(
      DataType type, String hex, Consumer<TensorBuilder> quantize, int... shape) {
    GraphBuilder graph = new ModelBuilder().subgraph("main");
    quantize.accept(graph.output(graph.input("value", type, shape)));
    try (Interpreter interpreter = new Interpreter(graph.model().build())) {
      ByteBuffer stored = ByteBuffer.wrap(HexFormat.of().parseHex(hex));
      return Outputs.run(interpreter, stored.order(ByteOrder.nativeOrder())).get(0);
    }
  }
}
