package dev.ferrolite.internal;

import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;

/** What the {@link Attachment}s of one interpreter ask for, collected before its model loads. */
public final class Settings {
  /** Hears of each run that succeeds, on the thread that made it. */
  public interface RunListener {
    /** Takes the start by {@link System#nanoTime}, and a record for each step. */
    void ran(int subgraph, long startNanoseconds, Object[] steps);
  }

  /** The record of each custom operator, by its name. */
  public final Map<String, Object[]> operators = new LinkedHashMap<>();

  /** The names of the tensors that become further outputs of the main subgraph, in that order. */
  public final List<String> keptTensors = new ArrayList<>();

  public final List<RunListener> listeners = new ArrayList<>();

  /** The model to use in place of loading another, or null. */
  LoadedModel sharedModel;

  /** Lets an attachment make its changes. */
  public void apply(Attachment attachment) {
    attachment.configure(this);
  }

  /** Returns the record that src/jni/model.rs reads. */
  Object[] toRecord() {
    return new Object[] {operators.values().toArray(), keptTensors.toArray()};
  }
}
