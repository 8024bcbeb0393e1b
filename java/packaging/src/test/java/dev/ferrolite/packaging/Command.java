package dev.ferrolite.packaging;

import static com.google.common.truth.Truth.assertThat;
import static com.google.common.truth.Truth.assertWithMessage;
import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.File;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Path;
import java.util.ArrayList;

/** A program to run. Its standard output and standard error are read as one text. */
final class Command {
  private final ProcessBuilder builder =
      new ProcessBuilder(new ArrayList<>()).redirectErrorStream(true);

  Command(Object... words) {
    add(words);
  }

  /** Gradle on a project that uses what was published. Its daemon soon ends by itself. */
  static Command gradle(Path project, String... arguments) {
    return new Command("sh", Path.of(System.getProperty("gradleHome"), "bin", "gradle"))
        .add((Object[]) arguments)
        .add("-Prepository=" + Build.REPOSITORY, "-PferroliteVersion=" + Build.VERSION)
        .add("-Pmodel=" + Build.MODEL, "--console=plain", "-Dorg.gradle.daemon.idletimeout=15000")
        .add("-Dorg.gradle.daemon.registry.base=" + Build.ROOT + "/java/packaging/build/daemon")
        .environment("JAVA_HOME", System.getProperty("java.home"))
        .in(project);
  }

  /** One of Zig's tools, which `make natives` installs. */
  static Command zig(Object... words) {
    return new Command(Build.TOOLS.resolve("dist-venv/bin/python"), "-m", "ziglang").add(words);
  }

  Command add(Object... words) {
    for (Object word : words) {
      builder.command().add(word.toString());
    }
    return this;
  }

  Command in(Path folder) {
    builder.directory(folder.toFile());
    return this;
  }

  Command environment(String name, Object value) {
    builder.environment().put(name, value.toString());
    return this;
  }

  /** Completes a command that starts a JVM so that it runs {@link Smoke} from the class path. */
  Command smoke() {
    return smokeFrom(Build.LIBRARY_JAR + File.pathSeparator + Build.SMOKE_JAR);
  }

  Command smokeFrom(Object classPath) {
    return add("-cp", classPath, Smoke.class.getName(), Build.MODEL);
  }

  /** Checks that the model ran, and that nothing else was printed, not even a warning. */
  void assertReadsSeven() {
    assertThat(succeed().strip()).isEqualTo(Smoke.SUCCESS);
  }

  String succeed() {
    return run(true);
  }

  String fail() {
    return run(false);
  }

  private String run(boolean shouldSucceed) {
    try {
      Process process = builder.start();
      process.getOutputStream().close();
      String output = new String(process.getInputStream().readAllBytes(), UTF_8);
      boolean succeeded = process.onExit().join().exitValue() == 0;
      assertWithMessage("Whether %s succeeded. It printed:\n%s", builder.command(), output)
          .that(succeeded)
          .isEqualTo(shouldSucceed);
      return output;
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }
}
