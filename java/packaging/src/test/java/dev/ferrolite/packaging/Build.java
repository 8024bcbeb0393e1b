package dev.ferrolite.packaging;

import java.net.URI;
import java.nio.file.Path;

/** Where the build and the Makefile leave what these tests use. */
final class Build {
  static final String VERSION = System.getProperty("version");
  static final Path ROOT = Path.of(System.getProperty("root"));
  static final Path TOOLS = ROOT.resolve(".tools");
  static final Path LIBRARY_JAR = Path.of(System.getProperty("libraryJar"));
  static final Path SMOKE_JAR = Path.of(System.getProperty("smokeJar"));
  static final URI REPOSITORY = URI.create(System.getProperty("repository"));
  static final Path MODEL =
      ROOT.resolve("java/cli/src/main/resources/dev/ferrolite/cli/demo/digits.tflite");
  static final Path JAVA = Path.of(System.getProperty("java.home"), "bin", "java");

  private Build() {}

  /** Returns a published file, such as that of {@code ferrolite} and {@code -sources.jar}. */
  static Path published(String artifact, String ending) {
    Path folder = Path.of(REPOSITORY).resolve(Path.of("dev", "ferrolite", artifact, VERSION));
    return folder.resolve(artifact + "-" + VERSION + ending);
  }
}
