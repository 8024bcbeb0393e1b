package dev.ferrolite.cli;

import static com.google.common.truth.Truth.assertThat;
import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static org.tensorflow.lite.DataType.FLOAT32;
import static org.tensorflow.lite.DataType.INT8;

import dev.ferrolite.testing.GraphBuilder;
import dev.ferrolite.testing.ModelBuilder;
import dev.ferrolite.testing.Models;
import dev.ferrolite.testing.TensorBuilder;
import dev.ferrolite.testing.TestData;
import java.io.File;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.HexFormat;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;
import org.tensorflow.lite.DataType;

/** The {@code run} command, and the files that it reads and writes. */
class RunTest {
  @TempDir Path folder;

  @ParameterizedTest
  @CsvSource({
    "<f4, 0000803f000020c0, FLOAT32, 1.0 -2.5",
    ">f4, 3f800000c0200000, FLOAT32, 1.0 -2.5",
    "<f8, 000000000000f03f00000000000004c0, FLOAT32, 1.0 -2.5",
    "<f2, 003c00c1, FLOAT16, 1.0 -2.5",
    "|u1, 01ff, FLOAT32, 1.0 255.0",
    ">i8, 0000000000000001fffffffffffffffe, INT32, 1 -2",
    "<i2, 0100ff00, UINT8, 1 255",
    "|b1, 0100, BOOL, 1 0",
    "|S2, 61620000, STRING, '\"ab\" \"\"'",
    ">U1, 000000fc0001f600, STRING, '\"\u00fc\" \"\ud83d\ude00\"'"
  })
  void readsEachTypeInEitherByteOrder(String descr, String hex, DataType type, String shown) {
    assertThat(run(Models.identity(type, 1), npy(1, descr, "False", "(2,)", hex)).lines())
        .containsExactly("output  " + type + " [2]  " + shown);
  }

  @ParameterizedTest
  @ValueSource(ints = {1, 2, 3})
  void readsFortranOrderInEachVersion(int version) {
    Path file = npy(version, "|i1", "True", "(2, 2, 2)", "0004020601050307");
    assertThat(run(Models.identity(INT8, 1, 1, 1), file).lines())
        .containsExactly("output  INT8 [2, 2, 2]  0 1 2 3 4 5 6 7");
  }

  @Test
  void floatsAreQuantizedAndDequantizedOnRequest() {
    GraphBuilder graph = new ModelBuilder().subgraph("main");
    graph.output(graph.input("q", INT8, 2).quantized(0.5f, 10));
    ModelBuilder echo = graph.model();
    assertThat(run(echo, floats(1, -2.4f)).lines()).containsExactly("q  INT8 [2]  12 5");
    assertThat(run(echo, floats(1, -2.4f), "--floats").out()).contains("1.0 -2.5");
    run(echo, floats(1, 255))
        .assertFailed(Failure.CANNOT_RUN, "255.0, outside the quantized range of -69");
  }

  @Test
  void inputsGoByNameOrInOrder() {
    ModelBuilder model = Models.withLookup(Models.sumAndProduct());
    assertThat(run(model, "b=" + floats(1, 2), floats(3, 4)).lines())
        .containsExactly("sum  FLOAT32 [2]  4.0 6.0", "product  FLOAT32 [2]  3.0 8.0");
    Path indices = npy(1, "|u1", "False", "(2,)", "0200");
    assertThat(run(model, "--signature", "lookup", "index=" + indices).lines())
        .containsExactly("value  FLOAT32 [2]  30.0 10.0");

    Path pair = floats(1, 2);
    run(model, pair).assertFailed(Failure.USAGE, "for the input 'b' (FLOAT32 [2])");
    run(model, pair, pair, pair).assertFailed(Failure.USAGE, "more files");
    run(model, "c=" + pair)
        .assertFailed(Failure.USAGE, "'c' is not among the model's inputs [a, b]");
    run(model, "a=" + pair, "a=" + pair).assertFailed(Failure.USAGE, "two files");
    run(model, "--signature", "x").assertFailed(Failure.USAGE, "[both, lookup]");
    run(model, pair, floats(1, 2, 3)).assertFailed(Failure.CANNOT_RUN, "was given the shape [3]");
  }

  @Test
  void savesOutputsAndKeptTensors() throws IOException {
    run(Models.chain(2), floats(1, 3), "--keep", "node0", "-o", folder.resolve("new")).lines();
    byte[] saved = Files.readAllBytes(folder.resolve("new/node1.npy"));
    assertThat(new String(saved, 0, 64, ISO_8859_1))
        .startsWith("\u0093NUMPY\1\0v\0{'descr': '<f4', 'fortran_order': False, 'shape': (2,)");
    assertThat(saved[127]).isEqualTo('\n');
    assertThat(Arrays.copyOfRange(saved, 128, saved.length))
        .isEqualTo(TestData.bytesOf(new float[] {4, 12}));
    assertThat(run(Models.identity(FLOAT32, 1), folder.resolve("new/node0.npy")).out())
        .contains("2.0 6.0");
    run(Models.chain(1), floats(1), "-o", folder.resolve("new/node0.npy"))
        .assertFailed(Failure.BAD_FILE, "cannot be written");
  }

  @Test
  void aModelsNamesCannotLeaveTheFolderOrCollide() {
    GraphBuilder graph = new ModelBuilder().subgraph("main");
    for (String name : List.of("../a:0", "../A/0", "")) {
      TensorBuilder tensor = graph.input(name, FLOAT32, 1);
      graph.output(tensor);
    }
    File out = folder.resolve("out").toFile();
    run(graph.model(), floats(1), floats(2), floats(3), "-o", out).lines();
    assertThat(out.list()).asList().containsExactly("___a_0.npy", "___A_0-2.npy", "output.npy");
  }

  @Test
  void whatIsNoArrayNamesTheCause() throws IOException {
    assertUnreadable(npy(1, "<f4", "False", "(2,)", "00"), "needs 8 bytes of data, but it has 1");
    assertUnreadable(npy(1, "<f4", "False", "(65536, 65536)", ""), "needs 17179869184 bytes");
    assertUnreadable(npy(1, "<f4", "False", "(9999999999,)", ""), "is too large");
    assertUnreadable(npy(1, "|O", "False", "(1,)", "00"), "plain numbers or strings");
    assertUnreadable(npy(4, "<f4", "False", "()", "00"), "its version is 4");
    Path file = floats(1);
    assertUnreadable(Files.write(file, Arrays.copyOf(Files.readAllBytes(file), 20)), "its header");
    assertUnreadable(Files.writeString(file, "PK\3\4"), ".npz archive");
    assertUnreadable(Files.writeString(file, "1,2"), "numpy.save");
  }

  @Test
  void valuesAreNeverSilentlyChanged() {
    run(Models.identity(INT8, 1), floats(1)).assertFailed(Failure.CANNOT_RUN, "float32, not INT8");
    run(Models.identity(INT8, 1), npy(1, "|u1", "False", "(1,)", "80"))
        .assertFailed(Failure.CANNOT_RUN, "it holds 128, which INT8 cannot");
  }

  private void assertUnreadable(Path file, String cause) {
    run(Models.doubling(1), file).assertFailed(Failure.BAD_FILE, cause);
  }

  private Outcome run(ModelBuilder model, Object... arguments) {
    return Outcome.ofModel("run", model.writeTo(folder), arguments);
  }

  private Path floats(float... values) {
    String hex = HexFormat.of().formatHex(TestData.bytesOf(values));
    return npy(1, "<f4", "False", "(" + values.length + ",)", hex);
  }

  private Path npy(int version, String descr, String fortran, String shape, String hex) {
    String header =
        "{'descr': '%s', 'fortran_order': %s, 'shape': %s, }  \n".formatted(descr, fortran, shape);
    ByteBuffer file = ByteBuffer.allocate(256).order(ByteOrder.LITTLE_ENDIAN);
    file.put("\u0093NUMPY".getBytes(ISO_8859_1)).putShort((short) version);
    if (version == 1) {
      file.putShort((short) header.length());
    } else {
      file.putInt(header.length());
    }
    file.put(header.getBytes(ISO_8859_1)).put(HexFormat.of().parseHex(hex));
    try {
      Path path = Files.createTempFile(folder, "input", ".npy");
      return Files.write(path, Arrays.copyOf(file.array(), file.position()));
    } catch (IOException e) {
      throw new AssertionError(e);
    }
  }
}
