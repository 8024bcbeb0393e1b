package dev.ferrolite.testing;

import static com.google.common.truth.Truth.assertThat;
import static org.junit.jupiter.api.Assertions.assertThrowsExactly;

import java.io.IOException;
import java.lang.ref.Reference;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.regex.Pattern;
import org.junit.jupiter.api.function.Executable;

/** Assertions that the tests share. */
public final class Checks {
  private Checks() {}

  /** Checks that the call throws exactly this class, with each fragment in its message. */
  public static <T extends Throwable> T assertFails(
      Class<T> type, Executable call, String... fragments) {
    T error = assertThrowsExactly(type, call);
    for (String fragment : fragments) {
      assertThat(error).hasMessageThat().contains(fragment);
    }
    return error;
  }

  public static void assertIllegalArgument(Executable call, String... fragments) {
    assertFails(IllegalArgumentException.class, call, fragments);
  }

  public static void assertIllegalState(Executable call, String... fragments) {
    assertFails(IllegalStateException.class, call, fragments);
  }

  /** Checks that a page has Java blocks, and that each is part of a source that is compiled. */
  public static void assertPageShows(Path page, Path... sources) throws IOException {
    StringBuilder code = new StringBuilder();
    for (Path source : sources) {
      code.append(withoutIndentation(Files.readString(source)));
    }
    List<String> blocks =
        Pattern.compile("(?s)```java\\R(.*?)```")
            .matcher(Files.readString(page))
            .results()
            .map(block -> block.group(1))
            .toList();
    assertThat(blocks).isNotEmpty();
    blocks.forEach(block -> assertThat(code.toString()).contains(withoutIndentation(block)));
  }

  /** Collects garbage until the referent is gone. If it leaks, the test's timeout ends the wait. */
  public static void awaitCollection(Reference<?> reference) throws InterruptedException {
    while (!reference.refersTo(null)) {
      System.gc();
      Thread.sleep(1);
    }
  }

  private static String withoutIndentation(String code) {
    return code.replaceAll("\\s+", " ");
  }
}
