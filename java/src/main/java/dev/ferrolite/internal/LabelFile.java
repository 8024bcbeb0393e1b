package dev.ferrolite.internal;

import static java.nio.charset.StandardCharsets.UTF_16;
import static java.nio.charset.StandardCharsets.UTF_8;

import java.util.Arrays;
import java.util.Collections;
import java.util.List;

/** Reads a text file with one label on each line, as any system's editor may have saved it. */
public final class LabelFile {
  private static final String BYTE_ORDER_MARK = "\uFEFF";

  private LabelFile() {}

  /** Returns the lines. Blank ones keep their place, except at the end. */
  public static List<String> parse(byte[] contents) {
    String text = new String(contents, hasUtf16Mark(contents) ? UTF_16 : UTF_8);
    if (text.startsWith(BYTE_ORDER_MARK)) {
      text = text.substring(1);
    }
    List<String> lines = Arrays.asList(text.split("\r\n|\r|\n"));
    int count = lines.size();
    while (count > 0 && lines.get(count - 1).trim().isEmpty()) {
      count--;
    }
    return Collections.unmodifiableList(lines.subList(0, count));
  }

  private static boolean hasUtf16Mark(byte[] contents) {
    int mark = contents.length < 2 ? 0 : (contents[0] & 0xff) << 8 | (contents[1] & 0xff);
    return mark == 0xfeff || mark == 0xfffe;
  }
}
