package dev.ferrolite;

import dev.ferrolite.internal.Printable;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;

/** Lays out a profile as text. */
final class ProfileTable {
  private static final String[] STEP_HEADINGS = {
    "node", "ms", "%", "GMAC/s", "operator", "kernel", "shape", "output"
  };
  private static final int STEP_NUMBERS = 4;
  private static final String[] TYPE_HEADINGS = {"ms", "%", "operator"};
  private static final int TYPE_NUMBERS = 2;

  private ProfileTable() {}

  static String format(List<StepProfile> steps, int runs) {
    long total = 0;
    for (StepProfile step : steps) {
      total += step.nanoseconds();
    }
    return columns(stepRows(steps, total), STEP_NUMBERS)
        + "\n"
        + columns(typeRows(steps, total), TYPE_NUMBERS)
        + String.format(
            Locale.ROOT,
            "\n%s ms in %d steps, each the median of %d runs\n",
            milliseconds(total),
            steps.size(),
            runs);
  }

  private static List<String[]> stepRows(List<StepProfile> steps, long total) {
    List<String[]> rows = new ArrayList<>(Collections.singleton(STEP_HEADINGS));
    for (StepProfile step : steps) {
      double rate = (double) step.multiplyAdds() / Math.max(step.nanoseconds(), 1);
      rows.add(
          new String[] {
            (step.subgraph() == 0 ? "" : step.subgraph() + ":") + step.node(),
            milliseconds(step.nanoseconds()),
            percent(step.nanoseconds(), total),
            rate == 0 ? "" : String.format(Locale.ROOT, "%.1f", rate),
            Printable.escape(step.type()) + fusedCount(step),
            step.kernel(),
            Arrays.toString(step.outputShape()),
            Printable.escape(step.outputName())
          });
    }
    return rows;
  }

  private static List<String[]> typeRows(List<StepProfile> steps, long total) {
    Map<String, Long> times = new LinkedHashMap<>();
    for (StepProfile step : steps) {
      Long before = times.get(step.type());
      times.put(step.type(), step.nanoseconds() + (before == null ? 0 : before));
    }
    List<String> types = new ArrayList<>(times.keySet());
    Collections.sort(types, (a, b) -> times.get(b).compareTo(times.get(a)));
    List<String[]> rows = new ArrayList<>(Collections.singleton(TYPE_HEADINGS));
    for (String type : types) {
      long time = times.get(type);
      rows.add(new String[] {milliseconds(time), percent(time, total), Printable.escape(type)});
    }
    return rows;
  }

  /** The first {@code numbers} columns are aligned on the right, and the others on the left. */
  private static String columns(List<String[]> rows, int numbers) {
    int[] widths = new int[rows.get(0).length];
    for (String[] row : rows) {
      for (int column = 0; column < widths.length; column++) {
        widths[column] = Math.max(widths[column], row[column].length());
      }
    }
    StringBuilder text = new StringBuilder();
    int last = widths.length - 1;
    for (String[] row : rows) {
      for (int column = 0; column < last; column++) {
        String format = "%" + (column < numbers ? "" : "-") + widths[column] + "s  ";
        text.append(String.format(format, row[column]));
      }
      text.append(row[last]).append('\n');
    }
    return text.toString();
  }

  private static String fusedCount(StepProfile step) {
    int count = step.memberTypes().size();
    return count > 1 ? " (" + count + " nodes)" : "";
  }

  private static String milliseconds(long nanoseconds) {
    return String.format(Locale.ROOT, "%.4f", nanoseconds / 1e6);
  }

  private static String percent(long part, long whole) {
    return String.format(Locale.ROOT, "%.1f", 100.0 * part / Math.max(whole, 1));
  }
}
