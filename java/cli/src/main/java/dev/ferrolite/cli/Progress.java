package dev.ferrolite.cli;

import java.io.PrintWriter;
import java.io.Writer;

/** A bar that redraws one line of a terminal, and erases it at the end. */
final class Progress implements AutoCloseable {
  private static final int CELLS = 30;
  private static final int NOT_DRAWN = -1;

  private final PrintWriter terminal;
  private int filled = NOT_DRAWN;
  private int width;

  Progress(PrintWriter terminal) {
    this.terminal = terminal;
  }

  /** Returns a bar that shows nothing unless a person is at the terminal. */
  static Progress onTerminal(PrintWriter err) {
    return System.console() != null ? new Progress(err) : hidden();
  }

  static Progress hidden() {
    return new Progress(new PrintWriter(Writer.nullWriter()));
  }

  /** Draws only when the bar grows, so that it does not disturb what is being timed. */
  void show(double fraction, long runs) {
    int cells = (int) (CELLS * Math.min(fraction, 1));
    if (cells != filled) {
      filled = cells;
      String line = Text.format("[%-" + CELLS + "s] %d runs", "#".repeat(cells), runs);
      width = Math.max(width, line.length());
      terminal.print("\r" + line);
      terminal.flush();
    }
  }

  @Override
  public void close() {
    if (filled != NOT_DRAWN) {
      terminal.print("\r" + " ".repeat(width) + "\r");
      terminal.flush();
    }
  }
}
