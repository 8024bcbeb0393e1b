package dev.ferrolite.cli;

/** Maps a pixel to {@code (pixel - mean) / std}. Each array has one value, or one per channel. */
record Normalization(float[] mean, float[] std) {
  /** What most float image models are trained with. */
  static final Normalization MINUS_ONE_TO_ONE =
      new Normalization(new float[] {127.5f}, new float[] {127.5f});
}
