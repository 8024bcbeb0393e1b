package dev.ferrolite.cli;

import static com.google.common.truth.Truth.assertThat;

import java.io.PrintWriter;
import java.io.StringWriter;
import java.util.List;
import java.util.stream.Stream;

/** What one command line printed, and its exit status. */
record Outcome(int status, String out, String err) {
  static Outcome of(Object... arguments) {
    StringWriter out = new StringWriter();
    StringWriter err = new StringWriter();
    String[] words = Stream.of(arguments).map(Object::toString).toArray(String[]::new);
    int status = Main.run(new PrintWriter(out), new PrintWriter(err, true), words);
    return new Outcome(status, out.toString(), err.toString());
  }

  static Outcome ofModel(String command, Object model, Object... arguments) {
    return of(Stream.concat(Stream.of(command, model), Stream.of(arguments)).toArray());
  }

  /** Checks that the command succeeded, and returns what it printed. */
  List<String> lines() {
    assertThat(err).isEmpty();
    assertThat(status).isEqualTo(0);
    return out.lines().toList();
  }

  void assertFailed(int expectedStatus, String fragment) {
    assertThat(err.lines()).hasSize(1);
    assertThat(err).startsWith("ferrolite: ");
    assertThat(err).contains(fragment);
    assertThat(status).isEqualTo(expectedStatus);
  }
}
