package dev.ferrolite.internal;

import java.util.Locale;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/** Makes text from a model fit for a terminal. */
public final class Printable {
  /** Control characters, line separators, and the invisible marks that reorder text. */
  private static final Pattern UNPRINTABLE = Pattern.compile("[\\p{Cc}\\p{Cf}\\p{Zl}\\p{Zp}]");

  private Printable() {}

  /** Spells out the characters that would break a line or command the terminal. */
  public static String escape(String text) {
    StringBuffer result = new StringBuffer();
    Matcher matcher = UNPRINTABLE.matcher(text);
    while (matcher.find()) {
      int character = matcher.group().codePointAt(0);
      String spelt = character == '\n' ? "\\n" : String.format(Locale.ROOT, "\\u%04x", character);
      matcher.appendReplacement(result, Matcher.quoteReplacement(spelt));
    }
    return matcher.appendTail(result).toString();
  }
}
