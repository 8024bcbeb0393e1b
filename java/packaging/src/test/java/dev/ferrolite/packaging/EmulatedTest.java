package dev.ferrolite.packaging;

import static com.google.common.truth.Truth.assertThat;

import java.nio.file.Path;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** The release's libraries for other platforms, on JVMs under qemu and Wine. */
@Tag("emulated")
class EmulatedTest {
  private static final Path ARM_ROOT = Build.TOOLS.resolve("jdk-linux-aarch64");
  private static final Path ARM_JAVA =
      ARM_ROOT.resolve("usr/lib/jvm/java-17-openjdk-arm64/bin/java");
  private static final Path WINDOWS_JAVA =
      Build.TOOLS.resolve("jdk-windows-x86_64/Library/lib/jvm/bin/java.exe");

  @TempDir Path folder;

  @ParameterizedTest
  @ValueSource(strings = {"cortex-a53", "max"})
  void linuxOnArm(String cpu) {
    new Command("qemu-aarch64", "-cpu", cpu, "-L", ARM_ROOT, ARM_JAVA).smoke().assertReadsSeven();
  }

  @Test
  void windowsSweepsAwayTheCopiesOfEarlierJvms() {
    Command windows =
        new Command("wine", WINDOWS_JAVA, "-Dferrolite.tmpdir=" + folder)
            .smokeFrom(Build.LIBRARY_JAR + ";" + Build.SMOKE_JAR)
            .environment("WINEPREFIX", Build.TOOLS.resolve("wine"))
            .environment("WINEDEBUG", "-all");

    IntStream.range(0, 3)
        .parallel()
        .forEach(jvm -> assertThat(windows.succeed()).contains(Smoke.SUCCESS));
    assertThat(windows.succeed()).contains(Smoke.SUCCESS);

    assertThat(folder.toFile().list()).hasLength(1);
  }

  @Test
  void androidOnX86OverGlibc() {
    buildBionicShim("x86_64-linux-gnu");
    new Command(Build.JAVA, androidLibraryOption("x86_64"))
        .environment("LD_LIBRARY_PATH", folder)
        .environment("LD_PRELOAD", folder.resolve("libc.so"))
        .smoke()
        .assertReadsSeven();
  }

  @Test
  void androidOnArmOverGlibc() {
    buildBionicShim("aarch64-linux-gnu");
    new Command("qemu-aarch64", "-L", ARM_ROOT, "-E", "LD_LIBRARY_PATH=" + folder)
        .add("-E", "LD_PRELOAD=" + folder.resolve("libc.so"))
        .add(ARM_JAVA, androidLibraryOption("arm64-v8a"))
        .smoke()
        .assertReadsSeven();
  }

  private static String androidLibraryOption(String abi) {
    return "-Dferrolite.library="
        + Build.ROOT.resolve("build/natives/aar/" + abi + "/libferrolite.so");
  }

  /** Builds it under the name of each system library that Android's libraries ask for. */
  private void buildBionicShim(String target) {
    for (String name : new String[] {"libc.so", "libm.so", "libdl.so", "liblog.so"}) {
      Command.zig("cc", "-target", target, "-shared", "-O2", "-o", folder.resolve(name))
          .add(Build.ROOT.resolve("tools/dist/shims/bionic.c"))
          .succeed();
    }
  }
}
