package dev.ferrolite.internal;

import static com.google.common.truth.Truth.assertThat;
import static dev.ferrolite.testing.Checks.assertFails;

import dev.ferrolite.testing.TemporaryProperty;
import java.io.IOException;
import java.io.InputStream;
import java.net.URL;
import java.net.URLClassLoader;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.tensorflow.lite.TensorFlowLite;

class NativeLibraryTest {
  @TempDir Path folder;

  @ParameterizedTest
  @CsvSource({
    "Linux, amd64, linux-x86_64",
    "Linux, aarch64, linux-aarch64",
    "Mac OS X, arm64, macos-aarch64",
    "Windows 11, amd64, windows-x86_64"
  })
  void namesPlatforms(String osName, String osArch, String expected) {
    assertThat(Platform.of(osName, osArch)).isEqualTo(expected);
  }

  @Test
  void eachClassLoaderLoadsItsOwnCopyAndLeavesNoFile() {
    TensorFlowLite.init();
    Path created = folder.resolve("not/there/yet");
    TemporaryProperty.with(
        "ferrolite.tmpdir",
        created,
        () -> {
          assertThat(versionIn(newClassLoader())).isEqualTo(TensorFlowLite.runtimeVersion());
          assertThat(versionIn(newClassLoader())).isEqualTo(TensorFlowLite.runtimeVersion());
        });
    assertThat(created.toFile().list()).isEmpty();
  }

  @Test
  void aFailureNamesThePlatformAndEachPlaceAndIsNotFinal() throws IOException {
    ClassLoader loader = newClassLoader();
    Path missing = Files.createFile(folder.resolve("file")).resolve("missing");
    TemporaryProperty.with(
        "ferrolite.tmpdir",
        missing,
        () ->
            assertFails(
                UnsatisfiedLinkError.class,
                () -> versionIn(loader),
                "Failed to load native TensorFlow Lite methods",
                Platform.current(),
                "cannot unpack it to " + missing,
                "on the library path"));
    assertThat(versionIn(loader)).isNotEmpty();
  }

  @Test
  void aNamedLibraryIsTheOnlyOneTried() {
    Path missing = folder.resolve("missing.so");
    TemporaryProperty.with(
        "ferrolite.library",
        missing,
        () ->
            assertFails(
                UnsatisfiedLinkError.class, () -> versionIn(newClassLoader()), missing.toString()));
  }

  @Test
  void severalClassLoadersCanUseOneNamedLibrary() throws IOException {
    Path library = folder.resolve(LibraryCopy.FILE_NAME);
    String resource = "native/" + Platform.current() + "/" + LibraryCopy.FILE_NAME;
    try (InputStream contents = NativeLibrary.class.getResourceAsStream(resource)) {
      Files.copy(contents, library);
    }
    String version = TensorFlowLite.runtimeVersion();
    List<ClassLoader> loaders = List.of(newClassLoader(), newClassLoader(), newClassLoader());

    TemporaryProperty.with(
        "ferrolite.library",
        library,
        () ->
            assertThat(loaders.parallelStream().map(NativeLibraryTest::versionIn).toList())
                .containsExactly(version, version, version));
  }

  @Test
  void onlyWrittenCopiesAreSweptAway() throws IOException {
    String justCreated = "ferrolite-jni-2-" + LibraryCopy.FILE_NAME;
    Files.writeString(folder.resolve("ferrolite-jni-1-" + LibraryCopy.FILE_NAME), "left over");
    Files.writeString(folder.resolve(LibraryCopy.FILE_NAME), "the user's");
    Files.createFile(folder.resolve(justCreated));

    LibraryCopy.deleteLeftovers(folder.toFile());

    assertThat(folder.toFile().list()).asList().containsExactly(justCreated, LibraryCopy.FILE_NAME);
  }

  private static ClassLoader newClassLoader() {
    URL jar = NativeLibrary.class.getProtectionDomain().getCodeSource().getLocation();
    return new URLClassLoader(new URL[] {jar}, ClassLoader.getPlatformClassLoader());
  }

  private static String versionIn(ClassLoader loader) {
    try {
      return (String)
          loader.loadClass(TensorFlowLite.class.getName()).getMethod("runtimeVersion").invoke(null);
    } catch (ReflectiveOperationException e) {
      throw e.getCause() instanceof Error error ? error : new AssertionError(e);
    }
  }
}
