package dev.ferrolite.cli;

import dev.ferrolite.KeptTensors;
import dev.ferrolite.Outputs;
import dev.ferrolite.TensorValue;
import java.io.File;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashSet;
import java.util.List;
import java.util.Locale;
import java.util.Set;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.tensorflow.lite.Interpreter;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Model.CommandSpec;
import picocli.CommandLine.Option;
import picocli.CommandLine.Spec;

/** {@code ferrolite run}. */
@Command(
    name = "run",
    description = {
      "Runs a model on NumPy arrays.",
      "It shows the start of each output, or with --output saves them all."
    })
final class RunCommand implements Runnable {
  private static final int SHOWN_ELEMENTS = 8;
  private static final int LONGEST_FILE_NAME = 100;

  @Spec private CommandSpec spec;
  @Mixin private RunOptions options;

  @Option(
      names = {"-o", "--output"},
      paramLabel = "FOLDER",
      description = "Where to write an .npy file for each output.")
  private File folder;

  @Option(names = "--floats", description = "Gives numbers as float32, dequantized.")
  private boolean asFloats;

  @Option(
      names = "--keep",
      paramLabel = "TENSOR",
      description = "Also gives this tensor from inside the main subgraph. It may be repeated.")
  private List<String> keptNames = new ArrayList<>();

  /** In lower case, as some file systems ignore the difference. */
  private final Set<String> fileNames = new HashSet<>();

  @Override
  public void run() {
    KeptTensors kept = new KeptTensors(keptNames.toArray(String[]::new));
    try (Interpreter interpreter =
        new Interpreter(options.model, options.check().addDelegate(kept))) {
      Invocation invocation = new Invocation(interpreter, options);
      invocation.requireAllInputs();
      report(invocation.runForOutputs());
      report(kept.read(interpreter));
    }
  }

  private void report(Outputs outputs) {
    for (int i = 0; i < outputs.names().size(); i++) {
      String name = outputs.names().get(i);
      TensorValue value = outputs.get(i);
      String result = folder == null ? preview(value) : save(name, value).toString();
      String line =
          Text.format(
              "%s  %s %s  %s", name, value.dataType(), Arrays.toString(value.shape()), result);
      spec.commandLine().getOut().println(Text.printable(line));
    }
  }

  private String preview(TensorValue value) {
    Stream<?> elements =
        switch (value.dataType()) {
          case STRING -> Stream.of(value.strings()).map(text -> '"' + text + '"');
          case COMPLEX64, COMPLEX128, FLOAT8_E4M3FN, FLOAT8_E5M2 -> Stream.of();
          case FLOAT16, BFLOAT16, FLOAT32, FLOAT64, UINT64 -> floats(value);
          default -> asFloats ? floats(value) : Arrays.stream(value.longs()).boxed();
        };
    List<String> shown = elements.limit(SHOWN_ELEMENTS).map(Object::toString).toList();
    return String.join(" ", shown) + (shown.size() < value.numElements() ? " ..." : "");
  }

  private static Stream<Float> floats(TensorValue value) {
    float[] floats = value.floats();
    return IntStream.range(0, floats.length).mapToObj(i -> floats[i]);
  }

  private File save(String name, TensorValue value) {
    NpyArray array = NpyTensors.fromOutput(value, asFloats);
    File file = new File(folder, fileNameFor(name));
    OutputFiles.write(file, out -> NpyFormat.write(array, out));
    return file;
  }

  /** A model's names are not to be trusted as paths, and may be empty or repeated. */
  private String fileNameFor(String name) {
    String safe = name.isEmpty() ? "output" : name.replaceAll("[^A-Za-z0-9_]", "_");
    String stem = safe.substring(0, Math.min(safe.length(), LONGEST_FILE_NAME));
    String unique = stem;
    for (int number = 2; !fileNames.add(unique.toLowerCase(Locale.ROOT)); number++) {
      unique = stem + "-" + number;
    }
    return unique + ".npy";
  }
}
