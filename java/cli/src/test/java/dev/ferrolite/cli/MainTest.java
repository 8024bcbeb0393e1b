package dev.ferrolite.cli;

import static com.google.common.truth.Truth.assertThat;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;
import org.tensorflow.lite.TensorFlowLite;

class MainTest {
  @ParameterizedTest
  @ValueSource(strings = {"classify", "run", "bench", "profile", "inspect", "graph", "check"})
  void eachCommandHasHelp(String command) {
    assertThat(Outcome.of(command, "--help").lines()).contains("Exit status:");
  }

  @Test
  void printsItsVersion() {
    assertThat(Outcome.of("--version").lines())
        .containsExactly("ferrolite " + TensorFlowLite.runtimeVersion());
  }

  @Test
  void aWrongCommandLineIsOneLine() {
    Outcome.of().assertFailed(Failure.USAGE, "subcommand");
    Outcome.of("inspect").assertFailed(Failure.USAGE, "ferrolite inspect --help");
    Outcome.of("classify", "model.tflite").assertFailed(Failure.USAGE, "IMAGE");
    Outcome.of("classify", "--top", 0).assertFailed(Failure.USAGE, "--top");
    Outcome.of("classify", "--std", 1).assertFailed(Failure.USAGE, "--mean");
  }

  @ParameterizedTest
  @ValueSource(strings = {"inspect", "graph", "run", "bench", "profile"})
  void aBadFileIsOneLine(String command, @TempDir Path folder) throws IOException {
    Path text = Files.writeString(folder.resolve("text"), "This is not a model.");
    Outcome.of(command, text)
        .assertFailed(Failure.BAD_FILE, "text: not a valid model. Bytes 4 to 7");
    Outcome.of(command, folder).assertFailed(Failure.BAD_FILE, "not a regular file");
    Outcome.of(command, folder.resolve("missing")).assertFailed(Failure.BAD_FILE, "no such file");
  }
}
