package dev.ferrolite.safety;

import static com.google.common.truth.Truth.assertWithMessage;
import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.IOException;
import java.nio.file.Path;

/** Runs a main class in a JVM of its own, which Linux gives at most 2 GiB of memory. */
final class ChildJvm {
  private ChildJvm() {}

  /** Prints what it prints, and checks that it ends normally. */
  static void run(Class<?> main) throws IOException, InterruptedException {
    Process child =
        new ProcessBuilder(
                "sh",
                "-c",
                "ulimit -d 2097152 && exec \"$@\"",
                "sh",
                Path.of(System.getProperty("java.home"), "bin", "java").toString(),
                // A heap that is resident from the start leaves all growth to native memory.
                "-Xms128m",
                "-Xmx128m",
                "-XX:+AlwaysPreTouch",
                "-XX:+UseSerialGC",
                "-XX:TieredStopAtLevel=1",
                "-XX:-UseDynamicNumberOfCompilerThreads",
                "--enable-native-access=ALL-UNNAMED",
                "-Dsoak=" + Scale.IS_SOAK,
                "-cp",
                System.getProperty("java.class.path"),
                main.getName())
            .redirectErrorStream(true)
            .start();
    String output = new String(child.getInputStream().readAllBytes(), UTF_8);
    System.out.print(output);
    assertWithMessage("the exit status after:\n%s", output).that(child.waitFor()).isEqualTo(0);
  }
}
