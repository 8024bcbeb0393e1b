package dev.ferrolite.cli;

import dev.ferrolite.internal.Printable;
import java.util.Locale;
import java.util.regex.Pattern;

/** Makes text from a model or an exception fit for a terminal. */
final class Text {
  /** The words that the library puts before a cause only because LiteRT's callers match them. */
  private static final Pattern PREAMBLE =
      Pattern.compile(
          "^(Internal error: [^:]*: |Contents of .*? is not a valid Flatbuffer file\\. )",
          Pattern.DOTALL);

  private Text() {}

  /** Spells out the characters that would break a line or command the terminal. */
  static String printable(String text) {
    return Printable.escape(text);
  }

  static String oneLine(String message) {
    return printable(message.replaceAll("\\s*\\R\\s*", " "));
  }

  static String causeOf(Throwable error) {
    String message = error.getMessage();
    return message == null ? error.toString() : PREAMBLE.matcher(message).replaceFirst("");
  }

  /** Formats the same way in every locale. */
  static String format(String format, Object... arguments) {
    return String.format(Locale.ROOT, format, arguments);
  }
}
