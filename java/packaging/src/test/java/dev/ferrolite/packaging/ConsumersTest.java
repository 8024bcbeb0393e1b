package dev.ferrolite.packaging;

import static com.google.common.truth.Truth.assertThat;
import static dev.ferrolite.packaging.Command.gradle;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Objects;
import java.util.stream.Stream;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Builds the projects in java/packaging/consumers, in a copy outside the checkout. */
class ConsumersTest {
  private static final Path PACKAGING = Build.ROOT.resolve("java/packaging");
  private static final String ONE_PASS = "tests=\"1\" skipped=\"0\" failures=\"0\" errors=\"0\"";

  @TempDir Path folder;

  @Test
  @Tag("consumer")
  void gradleRunsAModel() throws IOException {
    Path project = copyOfConsumer("gradle");
    addApplication(project.resolve("plain"));

    gradle(project, ":plain:test").succeed();

    assertThat(report(project.resolve("plain"), "DigitsTest")).contains(ONE_PASS);
  }

  @Test
  @Tag("consumer")
  void gradleBuildsFromAGitUrl() throws IOException {
    Path project = copyOfConsumer("git");
    addApplication(project);
    // The unoptimized build reuses the dependencies that this checkout has compiled.
    Path target = Path.of(Objects.requireNonNullElse(System.getenv("CARGO_TARGET_DIR"), "target"));

    gradle(project, "test", "-PgitUrl=" + commitWorkingTree().toUri())
        .environment("ORG_GRADLE_PROJECT_cargoProfile", "dev")
        .environment("CARGO_TARGET_DIR", Build.ROOT.resolve(target))
        .succeed();

    assertThat(report(project, "DigitsTest")).contains(ONE_PASS);
  }

  @Test
  @Tag("consumer")
  void mavenRunsAModelAndShadesTheLibrary() throws IOException {
    Path project = copyOfConsumer("maven");
    addApplication(project);
    Path cache = Build.TOOLS.resolve("maven-cache");
    new Command("rm", "-rf", cache.resolve("dev/ferrolite")).succeed(); // Maven trusts a version.

    String output =
        new Command(Build.TOOLS.resolve("maven/bin/mvn"), "--batch-mode", "package")
            .add("-Dmaven.repo.local=" + cache, "-Dmodel=" + Build.MODEL)
            .add("-Dferrolite.repository=" + Build.REPOSITORY)
            .add("-Dferrolite.version=" + Build.VERSION)
            .environment("JAVA_HOME", System.getProperty("java.home"))
            .in(project)
            .succeed();

    assertThat(output).contains("Tests run: 1, Failures: 0, Errors: 0, Skipped: 0");
    for (String name : new String[] {"merged.jar", "relocated.jar"}) {
      Path jar = project.resolve("target").resolve(name);
      String nativeClass = "\ndev/ferrolite/internal/Native.class";
      assertThat(
              new Command(Build.JAVA.resolveSibling("jar"), "tf", jar)
                  .succeed()
                  .contains(nativeClass))
          .isEqualTo(name.equals("merged.jar"));
      new Command(Build.JAVA, "--enable-native-access=ALL-UNNAMED", "-Xcheck:jni")
          .smokeFrom(jar)
          .assertReadsSeven();
    }
  }

  @ParameterizedTest
  @Tag("consumer")
  @ValueSource(strings = {"tensorflow-lite:2.16.1", "tensorflow-lite-support:0.4.4"})
  void googlesClassesBesideOursAreAConflict(String artifact) throws IOException {
    assertThat(resolveBeside("ferrolite", "org.tensorflow:" + artifact))
        .contains("conflict on capability 'org.tensorflow:tensorflow-lite");
  }

  @Test
  @Tag("consumer")
  void substitutionPutsTheSupportLibraryOnOurClasses() throws IOException {
    Path project = copyOfConsumer("gradle");

    gradle(project, ":support:test").succeed();

    assertThat(report(project.resolve("support"), "SupportTest")).contains(ONE_PASS);
  }

  @Test
  @Tag("consumer")
  void substitutionMovesAKotlinAppAndItsLibraryWithBothApis() throws IOException {
    Path project = copyOfConsumer("gradle");

    gradle(project, ":kotlin:test").succeed();

    assertThat(report(project.resolve("kotlin"), "BothApisTest")).contains(ONE_PASS);
  }

  @Test
  @Tag("consumer")
  void aPlugInKeepsGooglesCLibraryButNotItsClasses() throws IOException {
    Path project = copyOfConsumer("gradle");
    copyOfConsumer("plugin");

    assertThat(gradle(project, ":plugin:listGooglesFiles").succeed())
        .contains(
            """
            extracts: [tensorflow-lite-2.16.1.aar]
            app gets: [lib/arm64-v8a/libtensorflowlite_jni.so]
            """);
  }

  @Test
  @Tag("release")
  void anIncludedBuildGivesTheAndroidArchive() throws IOException {
    Path checkout = folder.resolve("ferrolite");
    new Command("git", "clone", commitWorkingTree(), checkout).succeed();
    copyTree(Build.ROOT.resolve("build/natives"), checkout.resolve("build/natives"));

    gradle(copyOfConsumer("gradle"), ":android:buildClasspath")
        .add("--include-build", checkout)
        .succeed();

    Path archive = Path.of("build/distributions/ferrolite-android-" + Build.VERSION + ".aar");
    assertThat(Files.exists(checkout.resolve("java/android").resolve(archive))).isTrue();
  }

  @Test
  @Tag("consumer")
  void liteRt2BesideOursIsAConflict() throws IOException {
    // Google's is not on Maven Central, and its name is all that matters.
    Path repository = folder.resolve("google");
    Path version = repository.resolve("com/google/ai/edge/litert/litert/2.2.0");
    Files.writeString(
        Files.createDirectories(version).resolve("litert-2.2.0.pom"),
        "<project><groupId>com.google.ai.edge.litert</groupId><artifactId>litert</artifactId>"
            + "<version>2.2.0</version></project>");

    assertThat(resolveBeside("ferrolite-litert", "com.google.ai.edge.litert:litert:2.2.0"))
        .contains("conflict on capability 'com.google.ai.edge.litert:litert");
  }

  @Test
  @Tag("release")
  void anAndroidAppGetsTheArchiveAndItsUnitTestsTheJar() throws IOException {
    String output = gradle(copyOfConsumer("gradle"), ":android:listClasspaths").succeed();

    String expected =
        """
        app: [ferrolite-android-%1$s.aar, ferrolite-litert-%1$s-android.jar]
        unit tests: [ferrolite-%1$s.jar, ferrolite-litert-%1$s-android.jar]
        """;
    assertThat(output).contains(expected.formatted(Build.VERSION));
  }

  @Test
  @Tag("release")
  void googlesClassesBesideTheArchiveAreAConflict() throws IOException {
    assertThat(resolveBeside("ferrolite-android", "org.tensorflow:tensorflow-lite:2.16.1"))
        .contains("conflict on capability 'org.tensorflow:tensorflow-lite");
  }

  @ParameterizedTest
  @ValueSource(
      strings = {
        "packaging/consumers/gradle/ferrolite.settings.gradle",
        "android-app/ferrolite.settings.gradle.kts"
      })
  void theDocumentedRecipesAreTheTestedOnes(String recipe) throws IOException {
    assertThat(Files.readString(Build.ROOT.resolve("docs/migrating.md")))
        .contains(Files.readString(Build.ROOT.resolve("java").resolve(recipe)));
  }

  private String resolveBeside(String ours, String googles) throws IOException {
    return gradle(copyOfConsumer("gradle"), ":conflict:resolve")
        .add("-Pours=" + ours, "-Pgoogles=" + googles)
        .fail();
  }

  private static String report(Path project, String test) throws IOException {
    return Files.readString(
        project.resolve("build/test-results/test/TEST-example." + test + ".xml"));
  }

  private Path copyOfConsumer(String name) throws IOException {
    copyTree(PACKAGING.resolve("consumers").resolve(name), folder.resolve(name));
    return folder.resolve(name);
  }

  private static void addApplication(Path project) throws IOException {
    copyTree(PACKAGING.resolve("src/main"), project.resolve("src/main"));
    copyTree(PACKAGING.resolve("consumers/src"), project.resolve("src"));
  }

  /** Returns a new repository with the sources as they are now, committed or not. */
  private Path commitWorkingTree() {
    Path repository = folder.resolve("ferrolite.git");
    new Command("git", "init", "--bare", "--initial-branch=main", repository).succeed();
    git(repository).add("add", "--all").succeed();
    git(repository).add("commit", "--no-gpg-sign", "--message=Snapshot").succeed();
    return repository;
  }

  private static Command git(Path repository) {
    return new Command("git", "--git-dir=" + repository, "--work-tree=" + Build.ROOT)
        .add("-c", "user.name=ConsumersTest", "-c", "user.email=")
        .in(Build.ROOT);
  }

  private static void copyTree(Path from, Path to) throws IOException {
    try (Stream<Path> files = Files.walk(from)) {
      for (Path file : files.filter(Files::isRegularFile).toList()) {
        Path copy = to.resolve(from.relativize(file));
        Files.createDirectories(copy.getParent());
        Files.copy(file, copy);
      }
    }
  }
}
