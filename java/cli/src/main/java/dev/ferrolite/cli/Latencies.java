package dev.ferrolite.cli;

/** The times of a benchmark's runs, in milliseconds. Each percentile is the time of a real run. */
record Latencies(double min, double p50, double p90, double p99, double max, double mean) {
  /** Takes at least one time in nanoseconds, in ascending order. */
  static Latencies of(long[] sorted) {
    double sum = 0;
    for (long time : sorted) {
      sum += time;
    }
    return new Latencies(
        milliseconds(sorted[0]),
        percentile(sorted, 50),
        percentile(sorted, 90),
        percentile(sorted, 99),
        percentile(sorted, 100),
        milliseconds(sum / sorted.length));
  }

  static double milliseconds(double nanoseconds) {
    return nanoseconds / 1e6;
  }

  private static double percentile(long[] sorted, long percent) {
    long rank = (percent * sorted.length + 99) / 100;
    return milliseconds(sorted[(int) rank - 1]);
  }
}
